package main

import (
	"context"
	"io"
	"os"

	"github.com/hutch/hutch/cmd/hutch/internal/linger"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/pool"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

// serveCalls makes this process a worker of a lingering pool.
func serveCalls(ctx context.Context) error {
	warm, err := pool.New(pool.Options{Parallel: 1})
	if err != nil {
		return err
	}
	tuneRuntime(1)
	return linger.Serve(ctx, callHandler{warm})
}

// callHandler runs each call's command line as main does, but with sandboxes from warm templates.
type callHandler struct{ warm *pool.Pool }

func (h callHandler) Handle(ctx context.Context, call *linger.Call) int {
	return execute(context.WithValue(ctx, servedCall{}, servedCall{call, h.warm}))
}

func (callHandler) Tidy() { _ = session.Sweep(sandbox.Options{}) } // As in runAnywhere.

func (h callHandler) Close() { _ = h.warm.Close() } // The next command clears what is left.

// servedCall is in the context of a command that a worker runs. Its zero value is the key.
type servedCall struct {
	*linger.Call
	warm *pool.Pool
}

func (c servedCall) run(ctx context.Context, j job.Job, options sandbox.Options) (result job.Result, err error) {
	if options.Stdin == io.Reader(os.Stdin) {
		if options.Stdin, err = c.Stdin(); err != nil {
			return result, err
		}
	}
	if j.SessionID != "" {
		result, err = session.Run(ctx, j, options)
	} else {
		result, err = c.warm.RunWith(ctx, j, options)
	}
	// What a process has learnt of the host may be out of date, and a secret must not stay in memory.
	if result.Status == job.SandboxError || readsHostTrust(j, options) {
		c.Retire()
	}
	return result, err
}
