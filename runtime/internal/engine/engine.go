// Package engine wires the packages below it into the one path that every job takes, from any entry point. It chooses
// where a sandbox comes from, retries and audits, and knows nothing of how any of the work is done.
package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/audit"
	"github.com/hutch/hutch/runtime/internal/judge"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/internal/stdin"
	"github.com/hutch/hutch/runtime/job"
)

// A provider has sandboxes of one kind: cold, cloned from a template, or a session's.
type provider interface {
	admit(job.Job, job.Options) (*admission.Admitted, error)
	// lend calls use with a source of sandboxes for the job, and again if that broke before anything had run.
	lend(ctx context.Context, a *admission.Admitted, use work) (runner.Report, error)
}

type work func(runner.Source) (runner.Report, error)

// run is the way of a job. Whatever becomes of it, it gets a Result and a line in the audit log.
func run(ctx context.Context, from provider, j job.Job, options job.Options) (job.Result, error) {
	ctx, input, release := stdin.Guard(ctx, options.Stdin)
	defer release()
	options.Stdin = input
	if err := audit.Check(options.AuditLog); err != nil {
		return resultOf(j, runner.Report{}, err)
	}
	admitted, err := admission.RequireProgram(from.admit(j, options))
	if err == nil && j.Background {
		err = job.Invalid("conflict", "background is for a session's processes: run the job through the package session, or leave the field out")
	}
	if err != nil {
		return conclude(j, runner.Report{}, err, options.AuditLog)
	}
	report, err := from.lend(ctx, admitted, func(source runner.Source) (runner.Report, error) {
		if len(admitted.Cases) > 0 { // Every provider that takes cases lends such a source.
			return judge.Run(ctx, source.(judge.Source), admitted, func(each runner.Report) {
				if options.OnCase != nil {
					options.OnCase(resultOfCase(each))
				}
			})
		}
		sandbox, err := source.Open(admitted, nil)
		if err != nil {
			return runner.Report{}, err
		}
		report, err := sandbox.Run(ctx, admitted) // inputs, setup, compile, run, collect
		return report, errors.Join(err, source.Release(sandbox))
	})
	if report.Status == job.Cancelled || errors.Is(err, context.Canceled) {
		err = cmp.Or(stdin.Failure(ctx), err)
	}
	return conclude(admitted.Job, withEgress(report, admitted), err, options.AuditLog)
}

// conclude returns a job's Result, once the audit log has it.
func conclude(j job.Job, report runner.Report, failure error, auditLog string) (job.Result, error) {
	result, err := resultOf(j, report, failure)
	if unlogged := audit.Append(auditLog, j, result); unlogged != nil && err == nil {
		return resultOf(j, report, unlogged)
	}
	return result, err
}
