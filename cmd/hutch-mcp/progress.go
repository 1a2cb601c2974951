package main

import (
	"context"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const progressInterval = 2 * time.Second

// reportProgress tells a client that asks for it how long its call has run, which many take as a reason to wait on.
// Once stop has returned, nothing more is sent.
func reportProgress(ctx context.Context, request *mcp.CallToolRequest) (stop func()) {
	token := request.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for began := time.Now(); ; {
			select {
			case <-stopping:
				return
			case <-time.After(progressInterval):
			}
			elapsed := time.Since(began).Truncate(time.Second)
			progress := &mcp.ProgressNotificationParams{ProgressToken: token, Progress: elapsed.Seconds()}
			if request.ProtocolVersion() >= withAnnotations {
				progress.Message = fmt.Sprintf("running for %v", elapsed)
			}
			_ = request.Session.NotifyProgress(ctx, progress) // A client that has gone cancels the call.
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
