// Package process runs one process tree in a sandbox: its cgroup, its filter, its streams and its clocks. It knows
// nothing of languages, or of the sandbox's other processes.
package process

import (
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/diskwatch"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

const (
	// CheckInterval is how often a running process's counters are read. No cgroup file tells of CPU time by itself.
	CheckInterval = 100 * time.Millisecond
	// ExitPatience bounds the wait for the guest to report a process that is known to be dead.
	ExitPatience = 30 * time.Second
)

// A Launcher starts a command in a cgroup. Its Process may come with an error.
type Launcher func(guest.Command, *cgroup.Group) (*guest.Process, error)

// Spec says what to start.
type Spec struct {
	Argv     []string
	Env      map[string]string
	Workdir  string
	UID, GID int
	Stack    int64
	// Files become its descriptors from 0.
	Files        []*os.File
	Filter       *seccomp.Filter
	KillOnDenial bool
	Launcher     Launcher
	// Share bounds the tree's own processors and processes, where the sandbox's trees have their limits in common.
	Share cgroup.Limits
	// OwnsDenials keeps its denials out of the sandbox's, until it is released.
	OwnsDenials bool
}

// Place is where in a sandbox a process runs.
type Place struct {
	// Group becomes the process's own. Limiter holds the limits: it is Group or its parent.
	Group, Limiter *cgroup.Group
	DiskSize       int64
	DiskRoom       func() int64
	// DiskWatch is nil under a quota.
	DiskWatch *diskwatch.Watch
	Downtime  *Downtime
}

// Process is a first process, with the cgroup that holds it and all that it starts.
type Process struct {
	*guest.Process
	place                         Place
	filter                        *seccomp.Filter
	stack                         int64
	killOnDenial, killedForDenial atomic.Bool
	// diskStop holds a diskwatch.Cause.
	diskStop atomic.Int32
	// timed is set once a Span has begun.
	timed bool
	// refusedBefore counts the forks that its shared limit had refused others when it started.
	refusedBefore int64

	// joining is held while a process is added to the tree. None is once ended is set.
	joining sync.Mutex
	ended   bool

	mutex sync.Mutex
	// watchers has one for each process that was confined here, the first one first.
	watchers []*seccomp.Watcher
}

// Start takes over the place's group, even if it fails.
func Start(spec Spec, place Place) (_ *Process, err error) {
	p := &Process{place: place, filter: spec.Filter, stack: spec.Stack}
	p.killOnDenial.Store(spec.KillOnDenial)
	if place.Limiter != place.Group {
		p.refusedBefore = place.Limiter.RefusedForks()
	}
	if p.Process, err = p.spawn(spec); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// spawn's Process may come with an error.
func (p *Process) spawn(spec Spec) (started *guest.Process, err error) {
	command := guest.Command{Argv: spec.Argv, Env: Variables(spec.Env), Workdir: spec.Workdir, Streams: spec.Files}
	if command.UID, command.GID, command.Stack, command.Filter = spec.UID, spec.GID, p.stack, p.filter.Program; spec.UID == 0 {
		command.Capabilities = container.RootCapabilities
	}
	if command.Cgroups, err = p.place.Group.JoinFiles(); err != nil {
		return nil, err
	}
	defer CloseAll(command.Cgroups)
	if started, err = spec.Launcher(command, p.place.Group); started != nil && started.Listener != nil {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.watchers = append(p.watchers, p.filter.Watch(started.Listener, p.onDenial))
	}
	return started, err
}

// Join lets add start another process in the tree, under its filter and stack limit. Whatever ends the tree waits for that.
func (p *Process) Join(add func(spawn func(Spec) (*guest.Process, error)) error) error {
	p.joining.Lock()
	defer p.joining.Unlock()
	if p.ended {
		return errors.New("the process has ended")
	}
	return add(p.spawn)
}

// RefuseJoins comes before a kill, which a process that joined later would outlive.
func (p *Process) RefuseJoins() {
	p.joining.Lock()
	defer p.joining.Unlock()
	p.ended = true
}

func (p *Process) allWatchers() []*seccomp.Watcher {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.watchers
}

// SetKillOnDenial changes what the next denial does.
func (p *Process) SetKillOnDenial(kill bool) { p.killOnDenial.Store(kill) }

// KilledForDenial reports whether a denial has ended the tree.
func (p *Process) KilledForDenial() bool { return p.killedForDenial.Load() }

// onDenial leaves the denied call unanswered, so that the program does nothing between it and the kill.
func (p *Process) onDenial() (answer bool) {
	if !p.killOnDenial.Load() {
		return true
	}
	if !p.killedForDenial.Swap(true) {
		go func() { _ = p.place.Group.Kill() }() // Its owner kills again, and reports a failure.
	}
	return false
}

// TakeDenials returns the calls that were refused since it was last called.
func (p *Process) TakeDenials() (denials []job.Denial) {
	for _, watcher := range p.allWatchers() {
		for _, denial := range watcher.Take() {
			denials = append(denials, job.Denial{Kind: "syscall", Name: denial.Name, Count: denial.Count, Socket: denial.Socket})
		}
	}
	return denials
}

// Learned returns what it has used under a filter that learns.
func (p *Process) Learned() (profiles []*seccomp.Profile) {
	for _, watcher := range p.allWatchers() {
		if profile := watcher.Learned(); profile != nil {
			profiles = append(profiles, profile)
		}
	}
	return profiles
}

// HasExited reports whether the first process has ended.
func (p *Process) HasExited() bool { return IsClosed(p.Exited) }

// Empty reports whether all of the tree has ended.
func (p *Process) Empty() bool { return p.place.Group.Empty() }

// PIDs lists the tree's processes, by their ids on the host.
func (p *Process) PIDs() []int { return p.place.Group.Processes() }

// Freeze returns once all of the tree has stopped.
func (p *Process) Freeze() error { return p.place.Group.Freeze() }

// Thaw lets it go on.
func (p *Process) Thaw() error { return p.place.Group.Thaw() }

// Limit moves the tree's own limits on processors and processes. Zero is none.
func (p *Process) Limit(share cgroup.Limits) error {
	return p.place.Group.Update(share.CPUs, share.Pids)
}

// Kill ends the tree. The process's Exit then holds.
func (p *Process) Kill() error {
	p.RefuseJoins()
	if err := p.place.Group.Kill(); err != nil {
		p.Forget()
		<-p.Exited
		return err
	}
	if !p.HasExited() {
		defer time.AfterFunc(ExitPatience, p.Forget).Stop()
	}
	<-p.Exited
	return nil
}

// Close kills the tree, and frees what served it.
func (p *Process) Close() error {
	p.RefuseJoins()
	err := p.place.Group.Kill()
	if p.Process != nil {
		p.Forget()
	}
	// Closed any sooner, it would let a call that was left waiting return.
	for _, watcher := range p.allWatchers() {
		err = errors.Join(err, watcher.Close())
	}
	return errors.Join(err, p.place.Group.Remove())
}

// Variables returns NAME=VALUE for each, sorted.
func Variables(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

// IsClosed does not wait.
func IsClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// CloseAll closes descriptors that were handed on.
func CloseAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
