// Package cli holds what hutch's programs share: flags, messages, signals and exit codes.
package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/internal/suggest"
	"github.com/hutch/hutch/runtime/job"
)

// Main runs a program's command line, and exits.
func Main(root *cobra.Command) {
	root.Version = ReadBuild().String()
	os.Exit(Execute(Interruptible(), root))
}

// Execute runs a command line, reports its error and returns the exit code.
func Execute(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(ExplainFlagError)
	explainMisuse(root)
	return Finish(ctx, root.ExecuteContext(ctx))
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
				return UsageError("%v; usage: %s", err, cmd.UseLine())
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
	return UsageError("%s has no command %q: the nearest is %q (see \"%[1]s --help\")",
		cmd.CommandPath(), args[0], suggest.Nearest(args[0], names))
}

// ExplainFlagError adds the nearest flag, and where to find help.
func ExplainFlagError(cmd *cobra.Command, err error) error {
	advice := fmt.Sprintf("see \"%s --help\"", cmd.CommandPath())
	if name, unknown := strings.CutPrefix(err.Error(), "unknown flag: --"); unknown {
		return UsageError("%v: the nearest is --%s (%s)", err, suggest.Nearest(name, flagNames(cmd)), advice)
	}
	return UsageError("%v (%s)", err, advice)
}

// UsageError is the error of a command line that cannot be run as it is written.
func UsageError(format string, args ...any) error { return job.Invalid("bad_usage", format, args...) }
