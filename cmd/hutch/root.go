package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
)

// verbs are constructors, so that the re-executed modes of the binary never pay for building commands.
var verbs []func() *cobra.Command

// register adds a verb to the command line. Each verb's file calls it from init.
func register(newCommand func() *cobra.Command) { verbs = append(verbs, newCommand) }

// execute runs the command line in os.Args, and returns the exit code.
func execute(ctx context.Context) int {
	root := newRootCommand(os.Args[1:])
	root.SetArgs(spellOutTTY(root, os.Args[1:]))
	return cli.Execute(ctx, root)
}

// jobVerbs are called for every job, and so are built without all the others.
var jobVerbs = map[string]func() *cobra.Command{"run": newRunCommand, "exec": newExecCommand, "batch": newBatchCommand}

func newRootCommand(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:   "hutch",
		Short: "Run untrusted code on Linux, without Docker or a daemon",
		Long: `hutch runs untrusted code in a sandbox, and reports what it printed, what it cost,
what it was denied and which files it changed.

Images, sessions and collected files are kept in $HUTCH_HOME: by default /var/lib/hutch
for root, and ~/.local/state/hutch for other users.`,
		Example: `  hutch image build python
  hutch run script.py
  hutch exec -- uname -a`,
	}
	if len(args) > 0 && jobVerbs[args[0]] != nil {
		root.CompletionOptions.DisableDefaultCmd = true
		root.AddCommand(jobVerbs[args[0]]())
		return root
	}
	root.Version = cli.ReadBuild().String()
	for _, newCommand := range verbs {
		root.AddCommand(newCommand())
	}
	return root
}
