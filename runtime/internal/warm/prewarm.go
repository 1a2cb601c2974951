package warm

import (
	"errors"

	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/instance"
)

// prewarmDepth is how many sandboxes are made ahead. Making one mostly waits for the kernel, for longer than a short job runs.
const prewarmDepth = 2

// A prewarmer makes the next sandboxes while a job runs, once two in a row have had the same shape and the same files below.
type prewarmer struct {
	base  *instance.Base
	shape instance.Shape
	below *overlay.Root
	// next has those that are being made or are ready, oldest first.
	next []chan clone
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
	if len(p.next) == 0 {
		p.begin(spec, below)
	}
	taken := <-p.next[0]
	for p.next = p.next[1:]; taken.err == nil && len(p.next) < prewarmDepth; {
		p.begin(spec, below)
	}
	return taken.sandbox, taken.err
}

func (p *prewarmer) begin(spec instance.Spec, below *overlay.Root) {
	made := make(chan clone, 1)
	p.next = append(p.next, made)
	go func() {
		sandbox, err := p.base.Clone(spec, below)
		made <- clone{sandbox, err}
	}()
}

func (p *prewarmer) drop() (err error) {
	for _, made := range p.next {
		// No job needed it, so why one was not made does not matter.
		if dropped := <-made; dropped.sandbox != nil {
			err = errors.Join(err, dropped.sandbox.Close())
		}
	}
	p.next = nil
	return err
}
