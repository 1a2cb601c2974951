package judge

import (
	"context"
	"errors"

	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/runner"
)

// built is a program that was built once. What that wrote lies below the sandbox of each of its runs.
type built struct {
	source   runner.Source
	admitted *admission.Admitted
	program  runner.Program
	files    *overlay.Root
}

// run runs the program in a fresh sandbox. after, if set, sees that once nothing runs in it.
func (b built) run(ctx context.Context, call runner.Invocation, after func(*runner.Runner) error) (report runner.Report, err error) {
	r, err := b.source.Open(b.admitted, b.files)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, b.source.Release(r)) }()
	if report, err = r.Describe(b.admitted); err != nil {
		return report, err
	}
	ending, changes, err := r.RunProgram(ctx, b.admitted, b.program, call)
	if err == nil && after != nil {
		err = after(r)
	}
	return report.With(ending, changes), err
}
