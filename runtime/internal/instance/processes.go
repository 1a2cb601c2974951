package instance

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/diskwatch"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/job"
)

// Processes are the process trees of one sandbox, of which any number may run at once. It is safe for concurrent use.
type Processes struct {
	sandbox *Instance
	// shared holds the limits under Spec.SharedLimits. Otherwise it is nil, and each tree has its own.
	shared *cgroup.Group
	// disk is nil under a quota.
	disk *diskwatch.Watch

	mutex sync.Mutex
	// held is true for a tree that has an owner. The others are let go once they are empty.
	held map[*process.Process]bool
	// private has the held trees whose denials are their owners' to take.
	private map[*process.Process]bool
	// denied is what was refused to the trees that were let go.
	denied []job.Denial
	// spare is an unused group below shared, or nil. unreported is what went wrong in Tidy.
	spare      *cgroup.Group
	unreported error
	// starting counts the calls of Start that are under way, and holders those who keep the sandbox frozen. Each waits
	// for the other.
	starting, holders int
	changed           sync.Cond
	began, closed     bool
	downtime          process.Downtime

	// pausing guards resumed, which is nil unless the sandbox is paused.
	pausing sync.Mutex
	resumed chan struct{}
}

func newProcesses(sandbox *Instance) (_ *Processes, err error) {
	p := &Processes{sandbox: sandbox, held: map[*process.Process]bool{}, private: map[*process.Process]bool{}}
	if p.changed.L = &p.mutex; sandbox.Spec.SharedLimits {
		if p.shared, err = sandbox.Base.NewGroup("steps", sandbox.Spec.Limits); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Start starts a tree, which the caller must Release. With limits, it runs under those and not the sandbox's.
func (p *Processes) Start(spec process.Spec, limits *cgroup.Limits) (started *process.Process, err error) {
	err = p.whileThawed(func() (err error) {
		if err = p.Prune(); err == nil {
			started, err = p.start(spec, limits)
		}
		if err == nil {
			p.mutex.Lock()
			defer p.mutex.Unlock()
			if p.held[started], p.began = true, true; spec.OwnsDenials {
				p.private[started] = true
			}
		}
		return err
	})
	p.disk.Wake()
	return started, err
}

// trees waits for those that are starting, since a program runs before its Start has returned.
func (p *Processes) trees() []*process.Process {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for p.starting > 0 {
		p.changed.Wait()
	}
	return slices.Collect(maps.Keys(p.held))
}

func (i *Instance) launch(command guest.Command, _ *cgroup.Group) (*guest.Process, error) {
	return i.Guest.Spawn(command)
}

func (p *Processes) start(spec process.Spec, limits *cgroup.Limits) (_ *process.Process, err error) {
	sandbox := p.sandbox
	place := process.Place{DiskSize: sandbox.Spec.Disk, DiskRoom: sandbox.Root.Room, DiskWatch: p.disk, Downtime: &p.downtime}
	if limits == nil && p.shared != nil {
		place.Group, err = p.newGroup(p.Tighter(spec.Share))
		place.Limiter = p.shared
	} else {
		place.Group, err = sandbox.Base.NewGroup("process", *cmp.Or(limits, &sandbox.Spec.Limits))
		place.Limiter = place.Group
	}
	if err != nil {
		return nil, err
	}
	if spec.Launcher == nil {
		spec.Launcher = sandbox.launch
	}
	return process.Start(spec, place)
}

// newGroup returns an unused group below shared.
func (p *Processes) newGroup(own cgroup.Limits) (group *cgroup.Group, err error) {
	if own == (cgroup.Limits{}) {
		p.mutex.Lock()
		group, p.spare = p.spare, nil
		p.mutex.Unlock()
	}
	if group != nil {
		return group, nil
	}
	return p.shared.New(p.sandbox.Base.newName("process"), own)
}

// Tighter returns those of a tree's limits that are below the sandbox's. The others need no keeping.
func (p *Processes) Tighter(share cgroup.Limits) (own cgroup.Limits) {
	if share.CPUs < p.sandbox.Spec.Limits.CPUs {
		own.CPUs = share.CPUs
	}
	if share.Pids < p.sandbox.Spec.Limits.Pids {
		own.Pids = share.Pids
	}
	return own
}

// Release gives up a tree. What is left of it lives on until it ends, or the sandbox does.
func (p *Processes) Release(tree *process.Process) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if delete(p.private, tree); p.held[tree] {
		p.held[tree] = false
	}
}

// Prune lets go of the released trees that have ended. Start does that too.
func (p *Processes) Prune() (err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	err, p.unreported = p.unreported, nil
	return errors.Join(err, p.prune())
}

// Tidy does ahead of time what would hold up the next Start: it prunes, and makes a group in place of those that went.
func (p *Processes) Tidy() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	before := len(p.held)
	if p.unreported = errors.Join(p.unreported, p.prune()); len(p.held) < before && p.spare == nil {
		p.spare, _ = p.shared.New(p.sandbox.Base.newName("process"), cgroup.Limits{}) // Start tries again, and reports a failure.
	}
}

// prune needs the mutex.
func (p *Processes) prune() (err error) {
	// Without shared limits there is only the compiler's, and it can go with the sandbox, when no job waits for that.
	if p.shared == nil || p.holders > 0 {
		return nil
	}
	for tree, held := range p.held {
		if !held && tree.Empty() {
			err = errors.Join(err, tree.Close())
			p.denied = process.MergeDenials(p.denied, tree.TakeDenials())
			delete(p.held, tree)
		}
	}
	return err
}

func (p *Processes) takeDenials() []job.Denial {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	denials := p.denied
	p.denied = nil
	for tree := range p.held {
		if !p.private[tree] {
			denials = append(denials, tree.TakeDenials()...)
		}
	}
	return denials
}

// Idle reports whether nothing is left running under the shared limits.
func (p *Processes) Idle() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, held := range p.held {
		if held {
			return false
		}
	}
	return p.shared == nil || p.shared.Empty()
}

// Began reports whether anything has run.
func (p *Processes) Began() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.began
}

// KillLeftovers ends what outlived its first process, and lets nothing start again.
func (i *Instance) KillLeftovers() error {
	err := i.sudo.Close()
	if i.Processes.shared == nil {
		return err
	}
	for _, tree := range i.Processes.trees() {
		tree.RefuseJoins()
	}
	return errors.Join(err, i.Processes.shared.Kill())
}

// Close ends every tree. It does nothing to nil, or a second time.
func (p *Processes) Close() (err error) {
	if p == nil {
		return nil
	}
	p.disk.Close()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.closed = true
	p.changed.Broadcast()
	for tree := range p.held {
		err = errors.Join(err, tree.Close())
	}
	if clear(p.held); p.shared != nil {
		err, p.shared, p.spare = errors.Join(err, p.unreported, p.shared.Remove()), nil, nil
	}
	return err
}
