package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hutch/hutch/runtime/internal/cell"
	"github.com/hutch/hutch/runtime/job"
)

type phase int

const (
	setupPhase phase = iota
	compilePhase
	runPhase
)

// exitPatience bounds the wait for the guest to report a process that is known to be dead.
const exitPatience = 30 * time.Second

// A task is one step: a process to start and wait for.
type task struct {
	phase phase
	// subject names it in messages.
	subject string
	argv    []string
	// env is the language's, and nil for a command.
	env map[string]string
	// source is the program's file, if it has one.
	source string
	// channel gives it descriptors 3 and 4, on which its driver reports refused imports.
	channel        bool
	stdin          io.Reader
	stdout, stderr io.Writer
	wallTime       job.Duration
}

// runTask runs a task to its end, and records its status, output, cost and denials in result.
func (s *Sandbox) runTask(ctx context.Context, o *order, t task, result *job.Result) error {
	if err := errors.Join(ctx.Err(), s.pruneProcesses()); err != nil {
		return err
	}
	pipes, err := newStreams(t, o, s.logs())
	if err != nil {
		return err
	}
	defer pipes.close()
	imports := func() []job.Denial { return nil }
	if t.channel {
		if imports, err = pipes.addChannel(); err != nil {
			return err
		}
	}
	p, err := s.start(o, t, pipes.inside)
	pipes.handedOver()
	if err != nil {
		return err
	}
	cpuTime := job.Forever
	if t.phase == runPhase {
		cpuTime = o.Limits.CPUTime
	}
	disk := watchDisk(s.root.Room, int64(o.Limits.Disk))
	span := p.begin(t.wallTime, cpuTime, true)
	stopped := span.await(ctx, p.Exited, o.Limits.CPUs)
	if outlives := t.phase == setupPhase || t.phase == runPhase && s.keep != nil; stopped != notStopped || !outlives {
		err = p.kill()
	}
	span.clues, span.diskFull = pipes.finish(ctx, result), disk.stop()
	if err := cmp.Or(err, p.Exit.Err); err != nil {
		return err
	}
	s.takeDenials(result, imports())
	if o.learned != nil && p.watcher != nil && t.phase == runPhase {
		*o.learned = append(*o.learned, p.watcher.Learned())
	}
	result.Isolation.Forked = p.forked
	s.judge(o, t, span, stopped, result)
	return nil
}

// kill ends the process and all that it started. Its Exit then holds.
func (p *process) kill() error {
	if err := p.group.Kill(); err != nil {
		p.Forget()
		<-p.Exited
		return err
	}
	if !closed(p.Exited) {
		defer time.AfterFunc(exitPatience, p.Forget).Stop()
	}
	<-p.Exited
	return nil
}

// addChannel returns a function that gives the imports which were refused so far.
func (p *streams) addChannel() (func() []job.Denial, error) {
	conn, inside, err := cell.Pipes()
	if err != nil {
		return nil, err
	}
	p.inside, p.closers = append(p.inside, inside...), append(p.closers, conn)
	denials := make(chan []job.Denial, 1)
	go func() { denials <- cell.Denials(conn) }()
	return func() []job.Denial {
		// In a session, a child that lives on may hold the channel open.
		defer time.AfterFunc(checkInterval, func() { _ = conn.Close() }).Stop()
		return <-denials
	}, nil
}

// takeDenials adds all that was refused since the last call, to any process of the sandbox.
func (s *Sandbox) takeDenials(result *job.Result, imports []job.Denial) {
	denials := slices.Concat(imports, s.denied, s.relay.Take())
	for _, p := range s.processes {
		denials = append(denials, p.takeDenials()...)
	}
	s.denied, result.Denied = nil, mergeDenials(result.Denied, denials)
}

func (p *process) takeDenials() (denials []job.Denial) {
	if p.watcher == nil {
		return nil
	}
	for _, denial := range p.watcher.Take() {
		denials = append(denials, job.Denial{Kind: "syscall", Name: denial.Name, Count: denial.Count})
	}
	return denials
}

func mergeDenials(lists ...[]job.Denial) []job.Denial {
	all := slices.Concat(lists...)
	compare := func(a, b job.Denial) int { return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name)) }
	slices.SortFunc(all, compare)
	merged := []job.Denial{}
	for _, denial := range all {
		if last := len(merged) - 1; last >= 0 && compare(merged[last], denial) == 0 {
			merged[last].Count += denial.Count
		} else {
			merged = append(merged, denial)
		}
	}
	return merged
}
