package runner

import (
	"context"
	"path"

	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/process"
)

// backgroundDir has a folder for each background job's source and products, which no step's cleaning up touches.
const backgroundDir = "/.hutch-processes"

// Background is what a job needs to run beside the steps.
type Background struct {
	ID string
	// Changes are those that steps list by default. The next step lists what the job writes among them.
	Changes collect.Request
	// Started is called once the program runs, if it gets so far.
	Started func(Report, *process.Process)
}

// RunBackground is Run for a job that any number of others may run beside. It lists no files.
func (r *Runner) RunBackground(ctx context.Context, a *admission.Admitted, b Background) (Report, error) {
	report, err := r.Prepare(ctx, a)
	if err != nil {
		return report, err
	}
	ending, err := r.Files.watch(ctx, b.Changes, func() (Ending, error) {
		program, ending, err := r.build(ctx, a, path.Join(backgroundDir, b.ID), nil)
		defer r.discard(program)
		if err != nil || !ending.OK() {
			return ending, err
		}
		run := program.phase(a, nil, streamsOf(a))
		run.started = func(tree *process.Process) {
			report.ProcessID = b.ID
			running := report
			running.Running = true
			b.Started(running, tree)
		}
		return r.runPhase(ctx, a, run, ending.Denied)
	})
	return report.With(ending, collect.Changes{}), err
}

// ClearBackground removes what the background jobs of an earlier sandbox left in the files.
func (r *Runner) ClearBackground() { r.discard(Program{written: []string{backgroundDir}}) }
