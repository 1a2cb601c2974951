package main

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/cmd/internal/terminal"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

// runner runs one Job. With an error it still returns the Result that reports it.
type runner func(context.Context, job.Job, sandbox.Options) (job.Result, error)

// runAnywhere runs a Job in its session, or else in a sandbox of its own.
func runAnywhere(ctx context.Context, j job.Job, options sandbox.Options) (job.Result, error) {
	if j.SessionID != "" {
		return session.Run(ctx, j, options)
	}
	tuneScheduler(1)
	_ = session.Sweep(options) // What cannot be cleared is no fault of this job, and "session ls" reports it.
	return sandbox.Run(ctx, j, options)
}

// jobCommand is what the commands that run one Job share: its settings, the operator's, and the form of the report.
type jobCommand struct {
	cli.JobFlags
	judging          judgeFlags
	operator         cli.OperatorFlags
	jobFile          string
	asJSON, asEvents bool
	quiet, tty       bool
	linger           job.Duration
}

func (f *jobCommand) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVar(&f.asJSON, "json", false, "print one Result as JSON")
	flags.BoolVar(&f.asEvents, "events", false, "print JSON Lines: output as it comes, then the Result")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "do not list the changed files")
	f.Add(cmd)
	f.operator.Add(cmd)
	cmd.SetFlagErrorFunc(f.reportFlagError)
}

func (f *jobCommand) addJobFile(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.jobFile, "job", "", "read the whole Job as JSON from `FILE`, or - for stdin; implies --json")
}

func (f *jobCommand) addSession(cmd *cobra.Command) {
	cmd.Flags().VarP(cli.SessionFlag(&f.Job.SessionID), "session", "s", "run as a step of this session")
	cmd.Flags().BoolVar(&f.Job.Background, "detach", false, "start it as a process beside the session's steps, and print its id (default no timeout)")
	cmd.Flags().BoolVar(&f.Job.KeepStdin, "keep-stdin", false, "with --detach, keep its stdin open for \"hutch session attach\"")
	cmd.Flags().BoolVar(&f.tty, "tty", false, "give it a terminal of the sandbox's own; -t without a duration does too")
}

func (f *jobCommand) form(ctx context.Context, fail context.CancelCauseFunc) form {
	switch {
	case f.asEvents:
		return newEventsForm(newOutlet(ctx, terminal.GuardJSON(os.Stdout), fail))
	case f.asJSON || f.jobFile != "":
		return jsonForm{}
	}
	stdout := os.Stdout
	if f.operator.PatchOnStdout() {
		stdout = os.Stderr
	}
	return plainForm{stdout: newOutlet(ctx, terminal.Guard(stdout), fail), stderr: newOutlet(ctx, terminal.Guard(os.Stderr), fail), quiet: f.quiet, out: f.operator.Options().Out}
}

// serve runs a Job and reports it in the chosen form, also when it cannot be described.
func (f *jobCommand) serve(ctx context.Context, describe func() (job.Job, error), run runner) error {
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	form := f.form(ctx, fail)

	if f.tty {
		f.Job.TTY = consoleSize()
	}
	j, err := describe()
	var result job.Result
	if err == nil {
		err = f.operator.Deliver(f.asJSON || f.asEvents || f.jobFile != "", func() (err error) {
			options := f.operator.Options()
			options.Stdout, options.Stderr = form.streams()
			options.Display = form.displays()
			if len(j.Cases) > 0 {
				tuneRuntime(1)
				form, options.OnCase = withCases(form, j.Cases)
			} else if f.jobFile == "" && canReadStdin() {
				j.StdinBase64, options.Stdin = wholeOrStream(os.Stdin)
			}
			if !j.TTY.IsZero() && !j.Background {
				var restore func()
				options.Resize, restore = form.takeConsole(running)
				defer restore()
			}
			result, err = run(running, j, options)
			return err
		})
	}
	if cli.IsClosedOutput(err) {
		return err
	} else if err != nil && result.Success {
		result = job.ErrorResult(j, err) // The patch did not reach stdout.
	}
	if err != nil && result.Status == "" {
		result = job.ErrorResult(j, err)
	}
	if ctx.Err() == nil && running.Err() != nil {
		return context.Cause(running) // The output has nowhere to go.
	}
	if code, interrupted := cli.InterruptedCode(ctx); interrupted && result.Status == job.Cancelled {
		result.ExitCode = code
	}
	return unlessInterrupted(ctx, stallGrace, func() error { return form.report(j, result) })
}

// reportFlagError keeps the promise of one Result even when the flag that asks for it was not reached.
func (f *jobCommand) reportFlagError(cmd *cobra.Command, err error) error {
	args := os.Args
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	for _, arg := range args {
		f.asEvents = f.asEvents || arg == "--events"
		f.asJSON = f.asJSON || arg == "--json" || arg == "--job" || strings.HasPrefix(arg, "--job=")
	}
	return f.serve(cmd.Context(), func() (job.Job, error) { return f.Job, cli.ExplainFlagError(cmd, err) }, nil)
}
