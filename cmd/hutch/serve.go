package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
)

// The server is a program of its own, so that what it links in does not slow every start of hutch.
func init() {
	register(func() *cobra.Command {
		return cli.NewServeCommand(func(context.Context, cli.ServeSettings) error { return handOver("serve") })
	})
}
