package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

// leaveKey is Ctrl-], since on a process's terminal Ctrl-C is the process's.
const leaveKey = 0x1d

var errLeft = errors.New("the user has left")

func newSessionAttachCommand() *cobra.Command {
	var f jobCommand
	cmd := &cobra.Command{
		Use:   "attach ID PROCESS",
		Short: "Print a process's kept output and then the rest as it comes, and pass stdin to it",
		Long: `Print a process's kept output and then the rest as it comes, and exit with its code. If it was
started with --keep-stdin or --tty, stdin goes to it. Leaving ends neither the process nor its
input: leave with Ctrl-C or, if it has a terminal, with Ctrl-].`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeSessionID,
	}
	cmd.Flags().BoolVar(&f.asEvents, "events", false, "print JSON Lines: output as it comes, then the Result")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := context.WithCancelCause(cmd.Context())
		defer stop(nil)
		form := f.form(cmd.Context(), stop)
		result, err := attach(ctx, stop, form, args[0], args[1])
		switch cause := context.Cause(ctx); {
		case errors.Is(cause, errLeft):
			notify("left process %s, which goes on", args[1])
			return nil
		case cause != nil:
			return cause
		case err != nil:
			result = job.ErrorResult(job.Job{SessionID: args[0]}, err)
		}
		return form.report(job.Job{}, result)
	}
	return cmd
}

func attach(ctx context.Context, stop context.CancelCauseFunc, form form, id, process string) (job.Result, error) {
	s, err := session.Connect(ctx, id, sandbox.Options{})
	if err != nil {
		return job.Result{}, err
	}
	defer s.Close()
	processes, err := s.Processes(ctx)
	if err != nil {
		return job.Result{}, err
	}
	streams := session.Streams{Skipped: form.skipped}
	if streams.Stdout, streams.Stderr = form.streams(); canReadStdin() {
		streams.Stdin = os.Stdin
	}
	if slices.ContainsFunc(processes, func(p job.Process) bool { return p.ID == process && p.TTY && p.Running }) {
		var restore func()
		if streams.Resize, restore = form.takeConsole(ctx); streams.Resize != nil {
			streams.Stdin = leaver{os.Stdin, stop}
		}
		defer restore()
	}
	return s.Attach(ctx, process, streams)
}

type leaver struct {
	keys  io.Reader
	leave context.CancelCauseFunc
}

func (l leaver) Read(buffer []byte) (int, error) {
	size, err := l.keys.Read(buffer)
	if bytes.IndexByte(buffer[:size], leaveKey) >= 0 {
		l.leave(errLeft)
		return 0, errLeft
	}
	return size, err
}

func newSessionShellCommand() *cobra.Command {
	f := jobCommand{tty: true}
	cmd := &cobra.Command{
		Use:   "shell ID",
		Short: "Open a login shell on a terminal in a session",
		Long: `Open a login shell on a terminal in a session. It is a process, so steps go on beside it. It
ends when this command does.`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&f.Job.User, "user", "", "the `NAME` to run as (default the session's)")
	cmd.Flags().StringVarP(&f.Job.Workdir, "workdir", "w", "", "the working directory, an absolute `PATH` (default the session's)")
	f.operator.AddRules(cmd)
	return sessionVerb(cmd, &f.operator, func(s *session.Session, _ []string) error {
		return f.serve(cmd.Context(), func() (job.Job, error) {
			// The home is the usual working directory, where the history would be a change.
			f.Job.Command, f.Job.Env = []string{"/bin/bash", "-l"}, map[string]string{"HISTFILE": "/tmp/.shell_history"}
			if _, err := s.Stat(cmd.Context(), f.Job.Command[0]); err != nil {
				f.Job.Command[0] = "/bin/sh"
			}
			return f.Job, nil
		}, func(ctx context.Context, j job.Job, o sandbox.Options) (job.Result, error) {
			if o.Stdin == nil {
				o.Stdin = bytes.NewReader(j.StdinBase64)
			}
			j.StdinBase64 = nil
			return s.RunBeside(ctx, j, session.Streams{Stdin: o.Stdin, Stdout: o.Stdout, Stderr: o.Stderr, Resize: o.Resize, Skipped: plainForm{}.skipped})
		})
	})
}
