// Package engine is the one path that every job takes, through whichever door it came:
//
//	admit -> foundation -> sandbox -> inputs, setup -> compile -> run -> collect -> Result
//
// A foundation is an image on its stage, with a container. A cold [Sandbox] has one to itself, and [Templates] clones
// many from one.
package engine

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/hutch/hutch/runtime/internal/audit"
	"github.com/hutch/hutch/runtime/internal/stdin"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

// Options are the operator's. The type of the same name in package sandbox explains them.
type Options struct {
	Home           string
	Policy         string
	AuditLog       string
	Clamd          string
	Out, Patch     string
	AllowMissing   []string
	AllowPaths     []string
	RestrictPaths  bool
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run runs a job in a cold sandbox.
func Run(ctx context.Context, j job.Job, options Options) (job.Result, error) {
	return audited(ctx, j, options, admitProgram, runCold)
}

// Learn runs a job under the default profile, and also returns the part of that profile which its run step used.
func Learn(ctx context.Context, j job.Job, options Options) (job.Result, *seccomp.Profile, error) {
	var learned []*seccomp.Profile
	j.Seccomp = "default"
	result, err := audited(ctx, j, options, admitProgram, func(ctx context.Context, o *order, result *job.Result) error {
		o.learned = &learned
		return runCold(ctx, o, result)
	})
	if err != nil || len(learned) == 0 {
		return result, nil, err
	}
	profile, err := seccomp.Merge(learned...)
	return result, profile, err
}

func runCold(ctx context.Context, o *order, result *job.Result) error {
	if len(o.Cases) > 0 {
		templates := &Templates{NoFork: true}
		return closeAfter(templates, result, templates.run(ctx, o, result))
	}
	s, err := openCold(ctx, o, nil)
	if err != nil {
		return err
	}
	return closeAfter(s, result, s.perform(ctx, o, result))
}

// closeAfter never turns a job's result into an error: what could not be cleared up now, the next command clears.
func closeAfter(closer io.Closer, result *job.Result, err error) error {
	if failure := closer.Close(); failure != nil {
		result.Warnings = append(result.Warnings, "the sandbox was not wholly removed: "+failure.Error())
	}
	return err
}

// audited admits a job, has work fill in its Result, and writes its line in the audit log, whatever became of it.
func audited(ctx context.Context, j job.Job, options Options, admit func(job.Job, Options) (*order, error), work func(context.Context, *order, *job.Result) error) (job.Result, error) {
	ctx, input, release := stdin.Guard(ctx, options.Stdin)
	defer release()
	options.Stdin = input
	if err := audit.Check(options.AuditLog); err != nil {
		return job.ErrorResult(j, err), err
	}
	result := job.NewResult(j.ID, job.OK)
	result.SessionID = j.SessionID
	o, err := admit(j, options)
	if err == nil {
		j, err = o.Job, work(ctx, o, &result)
	}
	if result.Status == job.Cancelled || errors.Is(err, context.Canceled) {
		err = cmp.Or(stdin.Failure(ctx), err)
	}
	if err != nil {
		err = recordError(&result, err)
	}
	if failure := audit.Append(options.AuditLog, j, result); failure != nil && err == nil {
		err = recordError(&result, failure)
	}
	return result, err
}

// recordError keeps whatever the program printed. It returns nil for a cancellation, which is no error of hutch's.
func recordError(result *job.Result, err error) error {
	failure := job.ErrorResult(job.Job{}, err)
	result.Status, result.Success, result.ExitCode = failure.Status, false, failure.ExitCode
	result.Reason, result.Message, result.Signal = failure.Reason, failure.Message, ""
	if failure.Status == job.Cancelled {
		return nil
	}
	return err
}
