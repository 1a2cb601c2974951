package sandbox

import (
	"context"

	"github.com/hutch/hutch/runtime/internal/probe"
	"github.com/hutch/hutch/runtime/job"
)

// Check is one finding of [Probe].
type Check struct {
	Name string `json:"name"`
	// Outcome is "ok", "failed", "skipped" after a failure, or "warning" for what only some uses need.
	Outcome string `json:"outcome"`
	// Detail says what was seen, or else what is wrong and the remedy.
	Detail string `json:"detail"`
}

// Probe proves each protection by running a small job against it. It needs no image, and of the options it uses Home and
// AllowMissing. What the host lacks is in the Checks, and is no error.
func Probe(ctx context.Context, options Options) ([]Check, error) {
	found, err := probe.Run(ctx, job.Options(options))
	checks := make([]Check, len(found))
	for i, check := range found {
		checks[i] = Check(check)
	}
	return checks, err
}
