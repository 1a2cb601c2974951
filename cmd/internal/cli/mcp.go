package cli

import (
	"context"

	"github.com/spf13/cobra"
)

// NewMCPCommand describes "hutch mcp" for both hutch and hutch-mcp, the program that hutch hands the work to.
func NewMCPCommand(serve func(context.Context, ToolSettings) error) *cobra.Command {
	var flags ToolFlags
	cmd := &cobra.Command{
		Use:   "mcp [flags]",
		Short: "Serve sandboxes as tools to an MCP client, on stdin and stdout",
		Long: `Serve sandboxes as tools to an MCP client, on stdin and stdout.

The flags set the limits, paths and network of every sandbox, and the model cannot
widen them. The sessions that it creates end with the server.`,
		Example: `  hutch mcp
  hutch mcp --image python-data --memory 2g --mount ./data:/data
  hutch mcp --image python --copy .:. --patch-dir ../patches`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := flags.Build()
			if err != nil {
				return err
			}
			return serve(cmd.Context(), settings)
		},
	}
	flags.Add(cmd)
	return cmd
}
