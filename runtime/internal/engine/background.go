package engine

import (
	"cmp"
	"context"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/audit"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/job"
)

// A Signaller signals all of a process's tree, and returns how many processes that has.
type Signaller func(unix.Signal) (int, error)

// RunProcess runs a background job beside the steps, to its end. It calls started, with the pid inside, once the
// program runs, if it gets so far.
func (s *Session) RunProcess(ctx context.Context, id string, j job.Job, options job.Options, started func(job.Result, int, Signaller)) (job.Result, error) {
	if err := audit.Check(options.AuditLog); err != nil {
		return resultOf(j, runner.Report{}, err)
	}
	a, err := admission.RequireProgram(s.defaults.Admit(j, options))
	if err = cmp.Or(err, s.sandbox.Root.Intact()); err != nil {
		return conclude(j, runner.Report{}, err, options.AuditLog)
	}
	ctx, refuse := context.WithCancel(ctx)
	defer refuse()
	var unlogged error
	usual := &admission.Admitted{Job: s.defaults.Job.WithDefaults()}
	report, err := s.runner.RunBackground(ctx, a, runner.Background{
		ID: id, Changes: s.runner.Files.Request(usual, nil),
		Started: func(report runner.Report, tree *process.Process) {
			var result job.Result
			if result, unlogged = conclude(a.Job, report, nil, options.AuditLog); unlogged != nil {
				refuse()
				return
			}
			started(result, tree.InnerPID(), func(signal unix.Signal) (int, error) { return s.sandbox.Processes.Signal(tree, signal) })
		},
	})
	return conclude(a.Job, withEgress(report, a), cmp.Or(unlogged, err), options.AuditLog)
}
