package main

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/runtime/job"
)

func init() { register(newExecCommand) }

func newExecCommand() *cobra.Command {
	var flags jobCommand
	cmd := &cobra.Command{
		Use:   "exec [flags] [-- COMMAND [ARG...]]",
		Short: "Run a command in a sandbox",
		Long: `Run a command in a sandbox, in the image "base" unless --image names another. No shell
reads the command: use "sh -c" for pipes and wildcards. With --image and no command, the
image's ENTRYPOINT and CMD run, as its USER and in its WORKDIR.

The exit code is the command's, or 124 for a timeout, 125 for a bad job or an error of
hutch's own, 126 or 127 for a command that cannot be run or found, and 128+N for signal N.`,
		Example: `  hutch exec -- uname -a
  hutch exec --image python --copy . -- python3 -m unittest
  hutch exec --session "$id" -- ls -l`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.serveOrLinger(cmd, func() (job.Job, error) {
				flags.Job.Command = args
				j, err := flags.Build()
				if err == nil {
					j, err = flags.judging.apply(cmd, j)
				}
				if err != nil || len(args) > 0 {
					return j, err
				}
				return withImageCommand(j)
			})
		},
	}
	flags.add(cmd)
	flags.judging.add(cmd, &flags.Job)
	flags.addSession(cmd)
	flags.addLinger(cmd)
	return cmd
}

// withImageCommand has a Job run what its image runs by default.
func withImageCommand(j job.Job) (job.Job, error) {
	nothing := usageError("there is nothing to run: name a command, as in \"hutch exec -- ls -l\", or an --image that has one")
	if j.Image == "" {
		return j, nothing
	}
	store, err := openImages()
	if err != nil {
		return j, err
	}
	image, err := store.Acquire(j.Image)
	if errors.Is(err, images.ErrMissing) {
		return j, job.Invalid("image_missing", "%v", err)
	} else if err != nil {
		return j, err
	}
	defer image.Close()
	if j.Command = slices.Concat(image.Entrypoint, image.Cmd); len(j.Command) == 0 {
		return j, nothing
	}
	// As in other runtimes, an image that names no user means root.
	j.User, j.Workdir = cmp.Or(j.User, image.User, "root"), cmp.Or(j.Workdir, image.WorkingDir, "/")
	return j, nil
}
