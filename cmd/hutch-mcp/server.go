package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/cmd/internal/toolbox"
	"github.com/hutch/hutch/runtime/job"
)

const (
	// largestMessage is the limit on one Job as JSON.
	largestMessage = 256 << 20
	// mostResources keeps a server that runs for weeks from growing. The oldest go, and stay in the workspace.
	mostResources = 10_000
	// resultKey is where in _meta a reply with images has what would be its structured content.
	resultKey = "hutch/result"
)

type server struct {
	*mcp.Server
	box *toolbox.Box

	mutex     sync.Mutex
	resources []string // The oldest first.
}

// serve returns when the client closes stdin or ctx ends, with every job ended and every session removed.
func serve(ctx context.Context, settings cli.ToolSettings) error {
	s := &server{box: toolbox.New(settings)}
	s.Server = mcp.NewServer(&mcp.Implementation{Name: "hutch", Version: cli.ReadBuild().Version}, &mcp.ServerOptions{
		Instructions: s.box.Instructions(),
		// There are no resources yet, and a client learns of capabilities only at the start.
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}, Resources: &mcp.ResourceCapabilities{ListChanged: true}},
	})
	reachesOut := len(settings.Job.AllowHosts)+len(settings.Job.Secrets) > 0 // A secret's hosts are allowed too.
	for _, tool := range s.box.AllTools() {
		declared := &mcp.Tool{
			Name: tool.Name, Description: tool.Description, InputSchema: tool.Input,
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: tool.ReadOnly, OpenWorldHint: &reachesOut},
		}
		if tool.Output != nil { // A nil pointer would be sent as null.
			declared.OutputSchema = tool.Output
		}
		s.AddTool(declared, s.handler(ctx, tool))
	}
	s.AddReceivingMiddleware(fitToVersion)
	err := s.Run(ctx, &mcp.StdioTransport{MaxLineLength: largestMessage})
	if ctx.Err() != nil {
		err = nil // A signal is one of the ways in which clients end a server.
	}
	return errors.Join(err, s.box.Close(ctx))
}

func (s *server) handler(serving context.Context, tool toolbox.Tool) mcp.ToolHandler {
	return func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		// Left alone, the SDK would wait for running calls to finish before it stops.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(serving, cancel)()

		stop := reportProgress(ctx, request)
		reply := tool.Call(ctx, request.Params.Arguments)
		stop()
		content := []mcp.Content{&mcp.TextContent{Text: reply.Text}}
		for _, image := range reply.Images {
			content = append(content, &mcp.ImageContent{MIMEType: image.MIME, Data: image.Data})
		}
		for _, file := range reply.Stored {
			s.publish(file)
			content = append(content, &mcp.ResourceLink{URI: file.WorkspaceRef, Name: file.Path, MIMEType: file.MIME, Size: &file.Size})
		}
		result := &mcp.CallToolResult{Content: content, StructuredContent: reply.Structured, IsError: reply.Failed}
		if len(reply.Images) > 0 { // Several clients give the model the structured content in place of all the rest.
			result.StructuredContent, result.Meta = nil, mcp.Meta{resultKey: reply.Structured}
		}
		return result, nil
	}
}

// publish makes a stored file a resource. The rest of the workspace, which other jobs filled, stays out of reach.
func (s *server) publish(file job.File) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.resources = append(slices.DeleteFunc(s.resources, func(uri string) bool { return uri == file.WorkspaceRef }), file.WorkspaceRef)
	if len(s.resources) > mostResources {
		s.RemoveResources(s.resources[0])
		s.resources = s.resources[1:]
	}
	resource := &mcp.Resource{URI: file.WorkspaceRef, Name: file.Path, MIMEType: file.MIME, Size: file.Size}
	s.AddResource(resource, func(ctx context.Context, _ *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		content, err := s.box.ReadStored(ctx, file)
		if err != nil {
			return nil, err
		}
		contents := &mcp.ResourceContents{Blob: content}
		if len(content) > 0 && utf8.Valid(content) && !slices.Contains(content, 0) {
			contents = &mcp.ResourceContents{Text: string(content)}
		}
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{contents}}, nil
	})
}
