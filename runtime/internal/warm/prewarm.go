package warm

import (
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/instance"
)

// A prewarmer makes the next sandbox while a job runs, once two in a row have had the same shape and the same files
// below. Making one mostly waits for the kernel.
type prewarmer struct {
	base  *instance.Base
	shape instance.Shape
	below *overlay.Root
	// next is nil unless one is being made, or is ready.
	next chan clone
}

type clone struct {
	sandbox *instance.Instance
	err     error
}

func (p *prewarmer) take(spec instance.Spec, below *overlay.Root) (*instance.Instance, error) {
	repeated := spec.Shape() == p.shape && below == p.below && spec.DiskInMemory()
	if p.shape, p.below = spec.Shape(), below; !repeated {
		if err := p.drop(); err != nil {
			return nil, err
		}
		return p.base.Clone(spec, below)
	}
	var taken clone
	if p.next == nil {
		taken.sandbox, taken.err = p.base.Clone(spec, below)
	} else {
		taken, p.next = <-p.next, nil
	}
	if taken.err == nil {
		next := make(chan clone, 1)
		p.next = next
		go func() {
			sandbox, err := p.base.Clone(spec, below)
			next <- clone{sandbox, err}
		}()
	}
	return taken.sandbox, taken.err
}

func (p *prewarmer) drop() error {
	if p.next == nil {
		return nil
	}
	dropped := <-p.next
	if p.next = nil; dropped.sandbox == nil {
		return nil // No job needed it, so why it was not made does not matter.
	}
	return dropped.sandbox.Close()
}
