// Package jobs runs the Jobs of every protocol on one warm pool, within what the operator has granted. They wait in a
// bounded queue, which is fair to each client.
package jobs

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grants"
	"github.com/hutch/hutch/internal/fields"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/pool"
	"github.com/hutch/hutch/runtime/sandbox"
)

// ErrBusy is the error of a Job that found no room to wait. Each protocol has its own way to say so.
var ErrBusy = &job.Error{Status: job.SandboxError, Reason: "busy", Message: "the server's queue of jobs is full: try again later"}

// Runner is safe for concurrent use.
type Runner struct {
	Grants  *grants.Grants
	pool    *pool.Pool
	queue   *queue
	metrics metrics
	// open ends when the Runner is closed.
	open  context.Context
	close context.CancelFunc
}

// NewRunner starts nothing before the first Job.
func NewRunner(granted *grants.Grants, parallel int, registry prometheus.Registerer) (_ *Runner, err error) {
	r := &Runner{Grants: granted, queue: newQueue(parallel)}
	r.metrics = newMetrics(registry, r.queue)
	r.open, r.close = context.WithCancel(context.Background())
	r.pool, err = pool.New(pool.Options{Options: granted.Options, Parallel: parallel})
	return r, err
}

// Run is as [pool.Pool.Run]: with an error, the Result reports it.
func (r *Runner) Run(ctx context.Context, j job.Job) (job.Result, error) {
	ticket, err := r.Enqueue(ctx, j)
	if err != nil {
		return job.ErrorResult(j, err), err
	}
	defer ticket.Release()
	return ticket.run(ctx, r.pool.Run)
}

// A Ticket is a Job's place in the queue, and then its worker. It must be released.
type Ticket struct {
	runner *Runner
	job    job.Job
	place  *place
	// joined is zero once the waiting is over.
	joined time.Time
}

// Enqueue refuses at once what is not granted or finds no room. The context is that of the client's request.
func (r *Runner) Enqueue(ctx context.Context, j job.Job) (*Ticket, error) {
	granted, err := r.Grants.Job(j)
	if err == nil {
		client, _ := ctx.Value(clientKey{}).(string)
		if place := r.queue.join(client, fields.Size(j)); place != nil {
			return &Ticket{r, granted, place, time.Now()}, nil
		}
		err = ErrBusy
	}
	r.Refuse(j, err)
	return nil, err
}

// Wait reports whether the Job has got its worker. It has not if ctx has ended, or the Runner was closed.
func (t *Ticket) Wait(ctx context.Context) bool {
	select {
	case <-t.place.ready:
	case <-ctx.Done():
		return false
	case <-t.runner.open.Done():
		return false
	}
	if !t.joined.IsZero() {
		t.runner.metrics.waited.Observe(time.Since(t.joined).Seconds())
		t.joined = time.Time{}
	}
	return true
}

// Grade waits, and runs the Job as a grader does: with buffered output. It may be called again, for another run.
func (t *Ticket) Grade(ctx context.Context) job.Result {
	result, _ := t.run(ctx, t.runner.pool.RunBuffered) // The Result reports it.
	return result
}

func (t *Ticket) run(ctx context.Context, run func(context.Context, job.Job) (job.Result, error)) (job.Result, error) {
	if !t.Wait(ctx) {
		return t.runner.Refuse(t.job, context.Canceled), nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.runner.open, cancel)()
	result, err := run(ctx, t.job)
	t.runner.metrics.count(result)
	return result, err
}

// Release gives up the place, or the worker.
func (t *Ticket) Release() { t.runner.queue.leave(t.place) }

// Refuse counts and audits a Job that does not get to run, and returns its Result.
func (r *Runner) Refuse(j job.Job, err error) job.Result {
	result := sandbox.Refuse(j, r.Grants.Options, err)
	r.metrics.count(result)
	return result
}

// Close cancels the Jobs that have outlived their requests, and waits for their end.
func (r *Runner) Close() error {
	r.close()
	return r.pool.Close()
}
