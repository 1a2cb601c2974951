package main

import "github.com/spf13/cobra"

// verbs are constructors, so that the re-executed modes of the binary never pay for building commands.
var verbs []func() *cobra.Command

// register adds a verb to the command line. Each verb's file calls it from init.
func register(newCommand func() *cobra.Command) { verbs = append(verbs, newCommand) }

func newRootCommand() *cobra.Command {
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
	for _, newCommand := range verbs {
		root.AddCommand(newCommand())
	}
	return root
}
