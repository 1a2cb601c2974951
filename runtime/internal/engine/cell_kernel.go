package engine

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/hutch/hutch/runtime/internal/cell"
	"github.com/hutch/hutch/runtime/job"
)

// A kernel is an interpreter that runs cells, and holds their variables.
type kernel struct {
	*process
	language, user string
	conn           io.Closer
	driver         *cell.Driver
	used           bool
}

// cells holds a sandbox's kernels: at most one for each language and user.
type cells struct {
	kernels []*kernel
	count   int
}

func (c *cells) holds(p *process) bool {
	return slices.ContainsFunc(c.kernels, func(k *kernel) bool { return k.process == p })
}

// drop forgets a kernel. Its process stays the sandbox's for as long as anything that it started runs.
func (c *cells) drop(k *kernel) {
	_ = k.conn.Close()
	c.kernels = slices.DeleteFunc(c.kernels, func(other *kernel) bool { return other == k })
}

func (c *cells) close() {
	for len(c.kernels) > 0 {
		c.drop(c.kernels[0])
	}
}

// kernelFor starts a kernel with the sandbox's own folder and variables. What it prints meanwhile is the cell's.
func (s *Sandbox) kernelFor(o *order, t task, files *cellFiles) (*kernel, error) {
	for _, k := range s.cells.kernels {
		if k.language == o.Language && k.user == o.User {
			return k, nil
		}
	}
	conn, channel, err := cell.Pipes()
	if err != nil {
		return nil, err
	}
	defer closeAll(channel)
	noInput, unused, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	defer closeAll([]*os.File{noInput, unused})
	own := *o
	own.Workdir, own.Env = s.opening.Workdir, s.opening.Env
	p, err := s.start(&own, t, slices.Concat([]*os.File{noInput}, files.writeEnds(), channel))
	if o.begun = own.begun; err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	k := &kernel{process: p, language: o.Language, user: o.User, conn: conn, driver: cell.NewDriver(conn)}
	s.cells.kernels = append(s.cells.kernels, k)
	return k, nil
}

// A cellRun is one cell in a kernel.
type cellRun struct {
	*span
	kernel *kernel
	// fresh is set for a kernel's first cell.
	fresh bool
	// earlier are the processes that the kernel's group had before the cell.
	earlier []int
	stopped stop

	// started is closed when the cell's code begins, and over when the cell or its interpreter has ended.
	started, over chan struct{}
	// outcome and err hold once answered is closed.
	answered chan struct{}
	outcome  cell.Outcome
	err      error
}

func (k *kernel) send(request cell.Request, onStart func(), o *order) *cellRun {
	c := &cellRun{kernel: k, fresh: !k.used, started: make(chan struct{}), over: make(chan struct{}), answered: make(chan struct{})}
	if k.used {
		c.earlier = k.group.Processes()
		resetPeakResident(k.PID)
	}
	k.used = true
	k.killsOnDenial.Store(o.OnDenial == "kill")
	c.span = k.begin(o.Limits.Timeout, o.Limits.CPUTime, c.fresh)
	go func() {
		defer close(c.answered)
		c.outcome, c.err = k.driver.Run(request, func() {
			onStart()
			close(c.started)
		})
	}()
	go func() {
		defer close(c.over)
		select {
		case <-k.Exited:
		case <-c.answered:
			if errors.Is(c.err, io.EOF) {
				<-k.Exited // It may have become another program, which is then the cell.
			}
		}
	}()
	return c
}

// await holds an interpreter's start to the limit of setup, and only the cell to the step's own.
func (c *cellRun) await(ctx context.Context, o *order) {
	if c.fresh {
		ready := make(chan struct{})
		go func() {
			defer close(ready)
			select {
			case <-c.started:
			case <-c.over:
			}
		}()
		c.wallTime, c.cpuTime = time.Duration(o.Limits.SetupTimeout), time.Duration(job.Forever)
		if c.stopped = c.span.await(ctx, ready, o.Limits.CPUs); c.stopped != notStopped || !closed(c.started) {
			return
		}
		c.wallTime, c.cpuTime = time.Duration(o.Limits.Timeout), time.Duration(o.Limits.CPUTime)
		c.began, c.before.CPU = time.Now(), c.group.Usage().CPU
	}
	c.stopped = c.span.await(ctx, c.over, o.Limits.CPUs)
}

// foundDead reports whether the kernel had ended since its last cell, so that this one has not run.
func (c *cellRun) foundDead() bool {
	if c.fresh || c.stopped != notStopped || !closed(c.Exited) {
		return false
	}
	c.awaitLastReplies()
	return !closed(c.started)
}

// awaitLastReplies reads what a dead interpreter left. A process that it started may hold the channel open.
func (c *cellRun) awaitLastReplies() {
	defer time.AfterFunc(checkInterval, func() { _ = c.kernel.conn.Close() }).Stop()
	<-c.answered
}
