package cell

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
)

// A run is one cell in an interpreter.
type run struct {
	*interpreter
	span *process.Span
	// first is set for an interpreter's first cell.
	first bool
	// earlier are the processes that its tree had before the cell.
	earlier []int
	stopped verdict.Stop
	// started is closed when the cell's code begins, and over when the cell or its interpreter has ended.
	started, over chan struct{}
	// outcome and err hold once answered is closed.
	answered chan struct{}
	outcome  Outcome
	err      error
}

// send holds an interpreter's start to a limit of its own, and only the cell to the clock.
func (i *interpreter) send(ctx context.Context, files *files, c Cell) *run {
	r := &run{interpreter: i, first: !i.used, started: make(chan struct{}), over: make(chan struct{}), answered: make(chan struct{})}
	if i.used = true; r.first {
		c.Clock.Wall, c.Clock.CPU = c.StartTime, job.Forever
	} else {
		r.earlier = i.PIDs()
	}
	i.SetKillOnDenial(c.Start.KillOnDenial)
	r.span = i.Begin(c.Clock)
	go func() {
		defer close(r.answered)
		r.outcome, r.err = i.driver.Run(files.request, func() {
			files.feed()
			close(r.started)
		}, func(display *job.Display) { files.show(ctx, display) })
	}()
	go func() {
		defer close(r.over)
		select {
		case <-i.Exited:
		case <-r.answered:
			if errors.Is(r.err, io.EOF) {
				<-i.Exited // It may have become another program, which is then the cell.
			}
		}
	}()
	return r
}

func (r *run) await(ctx context.Context, c Cell) {
	if r.first {
		ready := make(chan struct{})
		go func() {
			defer close(ready)
			select {
			case <-r.started:
			case <-r.over:
			}
		}()
		if r.stopped = r.span.Await(ctx, ready); r.stopped != verdict.NotStopped || !process.IsClosed(r.started) {
			return
		}
		r.span.Restart(c.Clock)
	}
	r.stopped = r.span.Await(ctx, r.over)
}

// hasState reports whether the interpreter has run any code.
func (r *run) hasState() bool { return !r.first || process.IsClosed(r.started) }

// foundDead reports whether the interpreter had ended since its last cell, so that this one has not run.
func (r *run) foundDead() bool {
	if r.first || r.stopped != verdict.NotStopped || !r.HasExited() {
		return false
	}
	r.awaitLastReplies()
	return !process.IsClosed(r.started)
}

// awaitLastReplies reads what a dead interpreter left. A process that it started may hold the channel open.
func (r *run) awaitLastReplies() {
	defer time.AfterFunc(process.CheckInterval, func() { _ = r.conn.Close() }).Stop()
	<-r.answered
}
