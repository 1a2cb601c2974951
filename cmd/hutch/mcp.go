package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
)

func init() { register(func() *cobra.Command { return cli.NewMCPCommand(becomeMCPServer) }) }

// becomeMCPServer executes hutch-mcp with the same flags. The server is a program of its own because the MCP SDK's
// initialisers would run at every start of hutch, and a cold job has three.
func becomeMCPServer(context.Context, cli.ToolSettings) error { return handOver("mcp") }
