package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/internal/suggest"
	"github.com/hutch/hutch/runtime/job"
)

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
		Version:       readBuild().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlagError)
	for _, newCommand := range verbs {
		root.AddCommand(newCommand())
	}
	explainMisuse(root)
	return root
}

// explainMisuse makes every command below this one answer wrong arguments with its usage line.
func explainMisuse(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		explainMisuse(child)
	}
	if !cmd.Runnable() {
		// Left alone, cobra answers a misspelt subcommand with the help text and exit code 0.
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, runGroup
		return
	}
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return usageError("%v; usage: %s", err, cmd.UseLine())
			}
			return nil
		}
	}
}

func runGroup(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var names []string
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			names = append(names, child.Name())
		}
	}
	return usageError("%s has no command %q: the nearest is %q (see \"%[1]s --help\")",
		cmd.CommandPath(), args[0], suggest.Nearest(args[0], names))
}

func explainFlagError(cmd *cobra.Command, err error) error {
	advice := fmt.Sprintf("see \"%s --help\"", cmd.CommandPath())
	if name, unknown := strings.CutPrefix(err.Error(), "unknown flag: --"); unknown {
		return usageError("%v: the nearest is --%s (%s)", err, suggest.Nearest(name, flagNames(cmd)), advice)
	}
	return usageError("%v (%s)", err, advice)
}

// usageError is the error of a command line that cannot be run as it is written.
func usageError(format string, args ...any) error { return job.Invalid("bad_usage", format, args...) }
