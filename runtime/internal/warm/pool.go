// Package warm opens sandboxes quickly, as clones of a container that has started already, forks Python into them
// and starts Node from a snapshot. It knows nothing of Jobs, or of what runs in a sandbox.
package warm

import (
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/hutch/hutch/runtime/internal/instance"
)

// idleTemplates is how many may idle beyond one for each job that has run at once, for batches of several images.
const idleTemplates = 8

// Pool keeps templates between jobs. It is safe for concurrent use.
type Pool struct {
	// Shared is what sandboxes see in container.SharedDir.
	Shared fs.FS
	// Preload names Python modules that forked interpreters have imported already.
	Preload []string
	NoFork  bool

	mutex sync.Mutex
	// idle has the least recently used first.
	idle           []*Template
	busy, mostBusy int
	failures       []error
}

// Take returns a template of the image that a Spec's name stands for now. It serves one job, until Return.
func (p *Pool) Take(spec instance.Spec) (*Template, error) {
	image, err := instance.AcquireImage(spec.Home, spec.Image)
	if err != nil {
		return nil, err
	}
	p.mutex.Lock()
	p.busy++
	p.mostBusy = max(p.mostBusy, p.busy)
	for place, idle := range slices.Backward(p.idle) {
		if idle.base.Image.Digest == image.Digest && idle.additions == spec.Additions() {
			p.idle = slices.Delete(p.idle, place, place+1)
			p.mutex.Unlock()
			_ = image.Close() // The template holds the image itself.
			return idle, nil
		}
	}
	p.mutex.Unlock()
	template, err := newTemplate(spec.Home, image, spec.Additions(), p)
	if err != nil {
		p.giveBack(nil, true)
	}
	return template, err
}

// Return takes a template back with its job's error. It reports whether the template broke before anything of the job
// had run, so that another may be tried.
func (p *Pool) Return(used *Template, err error) (retry bool) {
	broken, began := err != nil && used.broken(err), used.began
	used.began = false
	p.giveBack(used, broken || used.leaks)
	return broken && !began
}

func (p *Pool) giveBack(used *Template, broken bool) {
	p.mutex.Lock()
	p.busy--
	surplus := used
	if !broken {
		surplus, p.idle = nil, append(p.idle, used)
		if len(p.idle) > p.mostBusy+idleTemplates {
			surplus, p.idle = p.idle[0], p.idle[1:]
		}
	}
	p.mutex.Unlock()
	if surplus != nil {
		p.retire(surplus)
	}
}

func (p *Pool) retire(old *Template) {
	if err := old.close(); err != nil {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.failures = append(p.failures, err)
	}
}

// Close removes every template. None may be in use.
func (p *Pool) Close() error {
	var closing sync.WaitGroup
	for _, idle := range p.idle {
		closing.Go(func() { p.retire(idle) })
	}
	closing.Wait()
	p.idle = nil
	return errors.Join(p.failures...)
}
