// Command hutch-agent lets a model work in hutch's sandboxes. It is a program of its own, so that the models' SDKs cost
// hutch no start-up time.
package main

import (
	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/sandbox"
)

func main() {
	sandbox.Init()
	root := &cobra.Command{Use: "hutch-agent", Short: "Let a model work in hutch's sandboxes"}
	root.AddCommand(newSolveCommand(), newCodeCommand())
	cli.Main(root)
}
