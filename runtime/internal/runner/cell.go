package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/cell"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
)

// WithCells returns a Runner for the same sandbox, whose cells go to other interpreters. The caller closes those.
func (r *Runner) WithCells(cells *cell.Interpreters) *Runner {
	other := *r
	other.cells = cells
	return &other
}

// runCell runs the job's code in its language's interpreter, which starts with the sandbox's own variables.
func (r *Runner) runCell(ctx context.Context, a *admission.Admitted, streams process.Streams, denied []job.Denial) (Ending, error) {
	planned, err := plan(r.Sandbox, a, a.Workdir, buildDir)
	if err != nil {
		return Ending{}, err
	}
	p, opening := phase{kind: verdict.Run, name: "the cell", argv: planned.Run, env: planned.Env, channel: true}, *a
	opening.Workdir, opening.Env = cmp.Or(r.cells.Workdir, r.config.Workdir), r.config.Env
	start, err := r.specOf(&opening, p)
	if err != nil {
		return Ending{}, err
	}
	streams.Merge, streams.Logs = a.MergeStderr, r.config.Logs
	step := a.Job
	if a.Language != "java" { // A JVM cannot change its variables, and refuses a cell that brings some.
		step.Env = overlaid(r.Sandbox.SecretEnv(), a.Env) // A secret may be newer than the interpreter.
	}
	ran, err := r.cells.Run(ctx, cell.Cell{
		Interpreter: a.Language + " " + a.User, Start: start, StartTime: a.Limits.SetupTimeout,
		Code: planned.Code, Request: cellRequest(step, opening.Job, a.NamesWorkdir), Streams: streams, Display: a.Options.Display,
		Clock: process.Clock{Wall: a.Limits.Timeout, CPU: a.Limits.CPUTime, CPUs: a.Limits.CPUs},
	})
	ending := Ending{Stdout: ran.Printed.Stdout, Stderr: ran.Printed.Stderr, StateLost: ran.StateLost}
	if err != nil {
		return ending, err
	}
	ran.Snapshot.Clues = ran.Printed.Clues
	ending.Denied = process.MergeDenials(denied, ran.Outcome.Denied, r.Sandbox.TakeDenials())
	ending.Verdict, ending.Usage = verdict.DecideCell(subjectOf(a, p, ending.Denied), ran.Snapshot, ran.End), ran.Snapshot.Usage()
	ending.Learned, ending.Displays, ending.Exception = ran.Process.Learned(), append([]job.Display{}, ran.Outcome.Results...), ran.Outcome.Exception
	if ran.Outcome.Omitted > 0 {
		ending.DisplaysCut = fmt.Sprintf("%d of the cell's results, of %d bytes, are left out, as they pass %v in all: raise collect.max_inline",
			ran.Outcome.Omitted, ran.Outcome.OmittedBytes, a.Collect.MaxInline)
	}
	// What was drawn before a cancellation is kept too.
	return ending, collect.KeepFigures(context.WithoutCancel(ctx), a.Options.Home, r.Files.Request(a, nil), ending.Displays)
}

// cellRequest leaves out the settings that a step merely shares with its interpreter's start, so that those stay as the
// last cell left them.
func cellRequest(j, start job.Job, namesWorkdir bool) cell.Request {
	request := cell.Request{Args: j.Args, AllowedImports: j.AllowedImports, MaxResults: int64(j.Collect.MaxInline)}
	if namesWorkdir || j.Workdir != start.Workdir {
		request.Workdir = j.Workdir
	}
	opening := process.Variables(start.Env)
	request.Env = slices.DeleteFunc(process.Variables(j.Env), func(variable string) bool {
		_, same := slices.BinarySearch(opening, variable)
		return same
	})
	return request
}
