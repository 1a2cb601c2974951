package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
)

func init() { register(func() *cobra.Command { return cli.NewMCPCommand(becomeMCPServer) }) }

// becomeMCPServer executes hutch-mcp with the same flags. The server is a program of its own because the MCP SDK's
// initialisers would run at every start of hutch, and a cold job has three.
func becomeMCPServer(context.Context, cli.ToolSettings) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	server, args := filepath.Join(filepath.Dir(self), "hutch-mcp"), os.Args[1:]
	verb := slices.Index(args, "mcp")
	err = syscall.Exec(server, slices.Concat([]string{server}, args[:verb], args[verb+1:]), os.Environ())
	return fmt.Errorf("cannot start %s: %w: install hutch-mcp in the same folder as hutch", server, err)
}
