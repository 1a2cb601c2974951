package grants

import (
	"cmp"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

// Ceilings returns the most that a Job may ask for, for protocols that have defaults and errors of their own.
func (g *Grants) Ceilings() (job.Limits, error) {
	bounds, err := sandbox.ReadBounds(g.Options)
	most := firstOf(lowerOf(g.flags, bounds.Limits), defaults)
	most.CPUTime, most.Stack = cmp.Or(bounds.Limits.CPUTime, most.Timeout), cmp.Or(bounds.Limits.Stack, most.Memory)
	return most, err
}
