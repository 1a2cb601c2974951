// Package jobs runs the Jobs of every protocol on one warm pool, within what the operator has granted.
package jobs

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grants"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/pool"
	"github.com/hutch/hutch/runtime/sandbox"
)

const maxPending = 1024

// ErrBusy is the error of a Job that found no room to wait. Each protocol has its own way to say so.
var ErrBusy = &job.Error{Status: job.SandboxError, Reason: "busy", Message: fmt.Sprintf("the server has %d jobs already: try again later", maxPending)}

// Runner is safe for concurrent use.
type Runner struct {
	grants  *grants.Grants
	pool    *pool.Pool
	pending chan struct{}
	ended   *prometheus.CounterVec
}

// NewRunner starts nothing before the first Job.
func NewRunner(granted *grants.Grants, parallel int, metrics prometheus.Registerer) (_ *Runner, err error) {
	r, factory := &Runner{grants: granted, pending: make(chan struct{}, maxPending)}, promauto.With(metrics)
	r.ended = factory.NewCounterVec(prometheus.CounterOpts{Name: "hutch_jobs_total", Help: "Jobs that have ended."}, []string{"status"})
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "hutch_jobs_pending", Help: "Jobs that wait or run."}, func() float64 { return float64(len(r.pending)) })
	r.pool, err = pool.New(pool.Options{Options: granted.Options, Parallel: parallel})
	return r, err
}

// Run is as [pool.Pool.Run]: with an error, the Result reports it.
func (r *Runner) Run(ctx context.Context, j job.Job) (job.Result, error) {
	granted, err := r.grants.Job(j)
	if err != nil {
		return r.Refuse(j, err), err
	}
	select {
	case r.pending <- struct{}{}:
		defer func() { <-r.pending }()
	default:
		return r.Refuse(j, ErrBusy), ErrBusy
	}
	result, err := r.pool.Run(ctx, granted)
	r.ended.WithLabelValues(string(result.Status)).Inc()
	return result, err
}

// Refuse counts and audits a Job that does not get to run, and returns its Result.
func (r *Runner) Refuse(j job.Job, err error) job.Result {
	result := sandbox.Refuse(j, r.grants.Options, err)
	r.ended.WithLabelValues(string(result.Status)).Inc()
	return result
}

// Close waits for the Jobs that were begun.
func (r *Runner) Close() error { return r.pool.Close() }
