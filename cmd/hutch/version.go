package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
)

func init() { register(newVersionCommand) }

func newVersionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Show the version and the commit that it was built from",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if asJSON {
				return printJSON(cli.ReadBuild())
			}
			_, err := fmt.Println("hutch version", cli.ReadBuild())
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
