package engine

import (
	"context"

	"github.com/hutch/hutch/runtime/job"
)

// cells holds a sandbox's interpreters.
type cells struct{}

func (*cells) holds(*process) bool { return false }

func (*cells) close() error { return nil }

func (s *Sandbox) runCell(_ context.Context, o *order, _ *job.Result) error {
	return job.Invalid("no_cells", "%s cannot run as a cell: set cell to false", o.Language)
}
