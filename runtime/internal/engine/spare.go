package engine

import (
	"cmp"

	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/job"
)

// A shape is all that an empty sandbox takes from its order.
type shape struct{ memory, disk job.Size }

// A spare is an empty sandbox, made while the job before runs. Making one mostly waits for the kernel.
type spare struct {
	ready   chan struct{}
	sandbox *Sandbox
	err     error
}

// empty returns a sandbox with a root and a guest. Once two jobs in a row have had one shape, it keeps a spare of that.
func (t *template) empty(o *order, base *overlay.Root) (*Sandbox, error) {
	if base != nil {
		return t.clone(o, base)
	}
	wanted := shape{o.Limits.Memory, o.Limits.Disk}
	repeated := wanted == t.lastShape && !o.needsDisk()
	if t.lastShape = wanted; !repeated {
		if err := t.dropSpare(); err != nil {
			return nil, err
		}
		return t.clone(o, nil)
	}
	taken := cmp.Or(t.spare, &spare{})
	if t.spare == nil {
		taken.sandbox, taken.err = t.clone(o, nil)
	} else {
		<-taken.ready
	}
	if t.spare = nil; taken.err != nil {
		return nil, taken.err
	}
	next, blank := &spare{ready: make(chan struct{})}, &order{Job: job.Job{Limits: o.Limits}, options: o.options}
	go func() {
		defer close(next.ready)
		next.sandbox, next.err = t.clone(blank, nil)
	}()
	t.spare, taken.sandbox.opening = next, o
	return taken.sandbox, nil
}

func (t *template) dropSpare() error {
	dropped := t.spare
	if t.spare = nil; dropped == nil {
		return nil
	}
	if <-dropped.ready; dropped.sandbox == nil {
		return nil // No job needed it, so why it was not made does not matter.
	}
	return dropped.sandbox.Close()
}
