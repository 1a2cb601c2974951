package main

import (
	"github.com/spf13/cobra"

	"github.com/hutch/hutch/runtime/job"
)

func init() { register(newExecCommand) }

func newExecCommand() *cobra.Command {
	var flags jobCommand
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARG...]",
		Short: "Run a command in a sandbox",
		Long: `Run a command in a sandbox, in the image "base" unless --image names another. No shell
reads the command: use "sh -c" for pipes and wildcards.

The exit code is the command's, or 124 for a timeout, 125 for a bad job or an error of
hutch's own, 126 or 127 for a command that cannot be run or found, and 128+N for signal N.`,
		Example: `  hutch exec -- uname -a
  hutch exec --image python --copy . -- python3 -m unittest
  hutch exec --session "$id" -- ls -l`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.serve(cmd.Context(), func() (job.Job, error) {
				if len(args) == 0 {
					return flags.Job, usageError("there is nothing to run: name a command, as in \"hutch exec -- ls -l\"")
				}
				flags.Job.Command = args
				return flags.Build()
			}, runAnywhere)
		},
	}
	flags.add(cmd)
	flags.addSession(cmd)
	return cmd
}
