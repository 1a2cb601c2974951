package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/hutch/internal/linger"
	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

// attempt is what came of offering this process's call to a lingering pool.
var attempt linger.Attempt

func (f *jobCommand) addLinger(cmd *cobra.Command) {
	cmd.Flags().Var(cli.DurationFlag(&f.linger), "linger", "leave a pool for later calls, until it has been idle this long (default $HUTCH_LINGER, or 0 for none)")
}

// serveOrLinger is serve for a command that has --linger, both in a worker and in a call that found none.
func (f *jobCommand) serveOrLinger(cmd *cobra.Command, describe func() (job.Job, error)) error {
	ctx := cmd.Context()
	idle, err := f.lingerTime(cmd)
	if !f.suitsWorker() {
		idle = 0
	}
	if served, inWorker := ctx.Value(servedCall{}).(servedCall); inWorker {
		if idle == 0 {
			served.Decline()
			return nil
		}
		served.Take(idle)
		return f.serve(ctx, describe, served.run)
	}
	if attempt.Lost {
		err = &job.Error{Status: job.SandboxError, Reason: "pool_lost", Message: "the lingering pool was killed while it ran this job, " +
			"and the job with it: run it again if that is safe"}
	}
	if err != nil {
		return f.serve(ctx, func() (job.Job, error) { return f.Job, err }, nil)
	}
	var worked bool
	err = f.serve(ctx, describe, func(ctx context.Context, j job.Job, options sandbox.Options) (job.Result, error) {
		result, err := runAnywhere(ctx, j, options)
		worked = err == nil && j.SessionID == "" && !readsHostTrust(j, options)
		return result, err
	})
	// Only now has this process the namespaces and the cgroup that a worker needs, and has shown that they work.
	if worked && idle > 0 && ctx.Err() == nil {
		if failure := attempt.Leave(idle); failure != nil {
			notify("warning: no pool lingers: %v", failure)
		}
	}
	return err
}

// lingerTime is 0 for no lingering, and after an error.
func (f *jobCommand) lingerTime(cmd *cobra.Command) (time.Duration, error) {
	idle := f.linger
	if !cmd.Flags().Changed("linger") {
		if err := idle.UnmarshalText([]byte(cmp.Or(os.Getenv(linger.Variable), "0"))); err != nil {
			return 0, usageError("$%s: %v", linger.Variable, err)
		}
	}
	if idle == job.Forever {
		return 0, nil // Here "none" reads as no pool, and not as no limit.
	}
	return time.Duration(idle), nil
}

// suitsWorker is false for a call that needs its own process's terminal, or that a pool would not speed up.
func (f *jobCommand) suitsWorker() bool {
	namesTerminal := slices.ContainsFunc(os.Args, func(arg string) bool { return strings.Contains(arg, "/dev/tty") })
	return !f.tty && !namesTerminal && f.Job.SessionID == "" && !f.HasSecrets() && f.operator.Options().UpstreamProxy == ""
}

// readsHostTrust reports whether hutch itself may speak TLS for a job. A process reads the host's authorities only once.
func readsHostTrust(j job.Job, options sandbox.Options) bool {
	return len(j.Secrets) > 0 || options.UpstreamProxy != ""
}
