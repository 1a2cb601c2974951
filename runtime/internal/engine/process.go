package engine

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

// checkInterval is how often a running step's counters are read. No cgroup file tells of CPU time by itself.
const checkInterval = 100 * time.Millisecond

// A process is a step's first one, with the cgroup that holds it and all that it starts.
type process struct {
	*guest.Process
	group *cgroup.Group
	// limiter holds the limits: it is group or its parent.
	limiter *cgroup.Group
	// watcher is nil if the process ended before it was confined.
	watcher *seccomp.Watcher
	// killedForDenial is set when on_denial has ended the group.
	killedForDenial atomic.Bool
	// killsOnDenial is the on_denial of the step, or of an interpreter's latest cell.
	killsOnDenial atomic.Bool
	forked        bool
}

// A stop is why hutch ends a step that is still running.
type stop int

const (
	notStopped stop = iota
	wallTimeStop
	cpuTimeStop
	memoryStop
	cancelStop
)

// start starts a task's process, with streams as its descriptors from 0.
func (s *Sandbox) start(o *order, t task, streams []*os.File) (_ *process, err error) {
	filter, err := s.filter(o, t.phase)
	if err != nil {
		return nil, err
	}
	parent, err := s.forkParent(o, t)
	if err != nil {
		return nil, err
	}
	p := &process{forked: parent != nil}
	if p.group, p.limiter, err = s.newGroup(o, t.phase); err != nil {
		return nil, err
	}
	s.processes = append(s.processes, p)
	confinement := guest.Confinement{ID: o.id(), Filter: filter.Program}
	if o.id() == 0 {
		confinement.Capabilities = container.RootCapabilities
	}
	if confinement.Cgroups, err = p.group.JoinFiles(); err != nil {
		return nil, err
	}
	defer closeAll(confinement.Cgroups)
	if parent != nil {
		p.Process, err = parent.fork(s, confinement, p.group)
	} else {
		p.Process, err = s.guest.Spawn(guest.Command{
			Confinement: confinement, Argv: t.argv, Env: variables(s.environment(o, t)), Workdir: o.Workdir, Streams: streams,
		})
	}
	if p.Process != nil && p.Listener != nil {
		p.watcher = filter.Watch(p.Listener, p.onDenial(o, t.phase))
	}
	if err == nil && parent != nil {
		err = p.Send(s.forkMessage(o, t), streams)
	}
	o.begun = o.begun || err == nil
	return p, err
}

func (s *Sandbox) newGroup(o *order, phase phase) (group, limiter *cgroup.Group, err error) {
	name := s.foundation.newName("step")
	switch {
	case phase == compilePhase:
		group, err = s.foundation.group.New(name, o.compileLimits)
	case s.shared == nil:
		group, err = s.foundation.group.New(name, o.limits())
	default:
		group, err = s.shared.New(name, cgroup.Limits{})
		return group, s.shared, err
	}
	return group, group, err
}

func (s *Sandbox) filter(o *order, phase phase) (_ *seccomp.Filter, err error) {
	profile, options := o.profile, o.filterOptions()
	options.ForbidSetID = slices.ContainsFunc(s.opening.Mounts, func(mount job.Mount) bool { return mount.Writable })
	options.Learn = phase == runPhase && o.learned != nil
	if phase != runPhase {
		if profile, err = seccomp.Load("default", ""); err != nil {
			return nil, err
		}
	}
	return profile.Compile(options)
}

// onDenial leaves the denied call unanswered, so that the program takes no step between it and the kill.
func (p *process) onDenial(o *order, phase phase) func() bool {
	p.killsOnDenial.Store(phase == runPhase && o.OnDenial == "kill")
	return func() bool {
		if !p.killsOnDenial.Load() {
			return true
		}
		if !p.killedForDenial.Swap(true) {
			go func() { _ = p.group.Kill() }() // The step's end kills again, and reports a failure.
		}
		return false
	}
}

// A span is a stretch of a process's life, against which limits are counted: a whole step, or one cell.
type span struct {
	*process
	began                   time.Time
	before                  cgroup.Usage
	throttled               time.Duration
	refusedForks            int64
	wallTime, cpuTime, took time.Duration
	// peakSampled is the most that the group was seen to hold, and peakResident the kernel's mark for one process.
	peakSampled, peakResident int64
	clues                     clues
	diskFull                  bool
}

// begin starts the clock. A group that was made for the span has used nothing before it, so its counters need no reading.
func (p *process) begin(wallTime, cpuTime job.Duration, fresh bool) *span {
	s := &span{process: p, wallTime: time.Duration(wallTime), cpuTime: time.Duration(cpuTime)}
	if !fresh {
		s.before = p.group.Usage()
	}
	if p.limiter != p.group {
		s.throttled, s.refusedForks = p.limiter.Usage().Throttled, p.refusals()
	}
	s.began = time.Now()
	return s
}

// refusals are counted in the group that forked, or on newer kernels in the one whose limit refused.
func (p *process) refusals() int64 {
	if p.limiter == p.group {
		return p.group.RefusedForks()
	}
	return p.group.RefusedForks() + p.limiter.RefusedForks()
}

// await returns when done is closed, or with the reason to stop the span. It kills nothing.
func (s *span) await(ctx context.Context, done <-chan struct{}, cpus float64) stop {
	defer func() { s.took = time.Since(s.began) }()
	var used time.Duration
	for {
		pause := min(checkInterval, s.wallTime-time.Since(s.began), max(time.Duration(float64(s.cpuTime-used)/(cpus+1)), time.Millisecond))
		select {
		case <-done:
			return notStopped
		case <-ctx.Done():
			return cancelStop
		case <-time.After(pause):
		}
		s.sampleMemory()
		usage := s.group.Usage()
		switch used = usage.CPU - s.before.CPU; {
		case closed(done):
			return notStopped
		case usage.OOMKills > s.before.OOMKills:
			return memoryStop
		case used >= s.cpuTime:
			return cpuTimeStop
		case time.Since(s.began) >= s.wallTime:
			return wallTimeStop
		}
	}
}

func (s *span) sampleMemory() {
	memory := s.group.Memory()
	s.peakSampled = max(s.peakSampled, memory.Anonymous+memory.Shared)
}

func closed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// end kills the process and all that it started, and frees what served them.
func (p *process) end() error {
	err := p.group.Kill()
	if p.Process != nil {
		p.Forget()
	}
	// Closed any sooner, it would let a call that was left waiting return.
	if p.watcher != nil {
		err = errors.Join(err, p.watcher.Close())
	}
	return errors.Join(err, p.group.Remove())
}

// pruneProcesses lets go of the steps that have nothing left running.
func (s *Sandbox) pruneProcesses() error {
	if s.shared == nil {
		return nil // There is only the compiler's, and it can go with the sandbox, when no job waits for that.
	}
	var failures []error
	s.processes = slices.DeleteFunc(s.processes, func(p *process) bool {
		over := !s.cells.holds(p) && p.group.Empty()
		if over {
			failures = append(failures, p.end())
			s.denied = mergeDenials(s.denied, p.takeDenials())
		}
		return over
	})
	return errors.Join(failures...)
}

func (s *Sandbox) endProcesses() error {
	var failures []error
	for _, p := range s.processes {
		failures = append(failures, p.end())
	}
	s.processes = nil
	s.cells.close()
	return errors.Join(failures...)
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
