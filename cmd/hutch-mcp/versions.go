package main

import (
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The versions of the protocol that added what the server uses. They are dates, so they compare as text.
const (
	// withAnnotations added the annotations of tools, and the message of progress.
	withAnnotations = "2025-03-26"
	// withStructure added structured content, its schemas, and links to resources.
	withStructure = "2025-06-18"
)

// fitToVersion takes out of each answer what the client's version lacks. The SDK agrees to old versions, but sends it all.
func fitToVersion(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		versioned, ok := request.(interface{ ProtocolVersion() string })
		if err != nil || !ok || versioned.ProtocolVersion() >= withStructure {
			return result, err
		}
		switch result := result.(type) {
		case *mcp.ListToolsResult:
			for i, tool := range result.Tools {
				older := *tool
				if older.OutputSchema = nil; versioned.ProtocolVersion() < withAnnotations {
					older.Annotations = nil
				}
				result.Tools[i] = &older
			}
		case *mcp.CallToolResult:
			result.StructuredContent = nil
			result.Content = slices.DeleteFunc(result.Content, func(content mcp.Content) bool {
				_, isLink := content.(*mcp.ResourceLink)
				return isLink
			})
		}
		return result, nil
	}
}
