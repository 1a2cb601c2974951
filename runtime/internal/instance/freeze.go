package instance

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/process"
)

var errClosed = errors.New("the sandbox is closed")

// whileThawed keeps the sandbox from being frozen during start.
func (p *Processes) whileThawed(start func() error) error {
	p.mutex.Lock()
	for p.holders > 0 && !p.closed {
		p.changed.Wait()
	}
	if p.closed {
		p.mutex.Unlock()
		return errClosed
	}
	p.starting++
	p.mutex.Unlock()
	defer func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.starting--
		p.changed.Broadcast()
	}()
	return start()
}

// Frozen calls use while nothing runs in a sandbox with shared limits. Only then is the upper dir consistent.
func (p *Processes) Frozen(use func() error) error {
	if err := p.freeze(); err != nil {
		return err
	}
	return errors.Join(use(), p.thaw())
}

// freeze goes tree by tree, since on cgroup v1 none could be killed below a frozen parent.
func (p *Processes) freeze() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for p.starting > 0 {
		p.changed.Wait()
	}
	if p.holders == 0 {
		if err := p.eachTree((*process.Process).Freeze); err != nil {
			return errors.Join(err, p.eachTree((*process.Process).Thaw))
		}
		p.downtime.Begin()
	}
	p.holders++
	return nil
}

func (p *Processes) thaw() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.holders--; p.holders > 0 {
		return nil
	}
	p.changed.Broadcast()
	p.downtime.End()
	p.disk.Wake()
	return p.eachTree((*process.Process).Thaw)
}

// eachTree needs the mutex.
func (p *Processes) eachTree(do func(*process.Process) error) (err error) {
	if p.shared == nil && !p.sandbox.DiskWatched {
		return nil
	}
	for tree := range p.held {
		err = errors.Join(err, do(tree))
	}
	return err
}

// SetPaused freezes the sandbox until it is called again. Its clocks stand still, and nothing starts.
func (p *Processes) SetPaused(paused bool) error {
	p.pausing.Lock()
	defer p.pausing.Unlock()
	switch {
	case paused == (p.resumed != nil):
		return nil
	case paused:
		if err := p.freeze(); err != nil {
			return err
		}
		p.resumed = make(chan struct{})
		return nil
	}
	close(p.resumed)
	p.resumed = nil
	return p.thaw()
}

// Now returns the sandbox's own time, which stands still while it is frozen.
func (p *Processes) Now() time.Time {
	now, _ := p.downtime.Now()
	return now
}

// AwaitResume returns at once unless the sandbox is paused.
func (p *Processes) AwaitResume(ctx context.Context) error {
	p.pausing.Lock()
	resumed := p.resumed
	p.pausing.Unlock()
	if resumed != nil {
		select {
		case <-resumed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Signal signals all of a tree, and returns how many processes that had. The freeze keeps them from forking meanwhile,
// and their pids from passing to strangers.
func (p *Processes) Signal(tree *process.Process, signal unix.Signal) (count int, err error) {
	if signal == unix.SIGKILL {
		count = len(tree.PIDs())
		return count, tree.Kill()
	}
	err = p.Frozen(func() error {
		for _, pid := range tree.PIDs() {
			if unix.Kill(pid, signal) == nil {
				count++
			}
		}
		return nil
	})
	return count, err
}
