package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

const (
	// spareTemplates is how many may idle beyond one for each job that has run at once, for batches of several images.
	spareTemplates = 8
	// attempts bounds the templates that may die under one job before it has begun.
	attempts = 3
)

// Templates runs jobs in sandboxes that are cloned from warm templates. It is safe for concurrent use.
type Templates struct {
	// Preload names Python modules that forked interpreters have imported already.
	Preload []string
	NoFork  bool
	// Gate, if set, holds an admitted job back until there is room for it.
	Gate func(ctx context.Context, memory int64) (release func(), err error)

	mutex sync.Mutex
	// idle has the least recently used first.
	idle           []*template
	busy, mostBusy int
	failures       []error
}

// Run runs a job in a fresh sandbox.
func (t *Templates) Run(ctx context.Context, j job.Job, options Options) (job.Result, error) {
	return audited(ctx, j, options, admitProgram, func(ctx context.Context, o *order, result *job.Result) error {
		if t.Gate != nil {
			release, err := t.Gate(ctx, o.mostMemory())
			if err != nil {
				return err
			}
			defer release()
		}
		if !withinDefault(o.profile) {
			return runCold(ctx, o, result)
		}
		return t.run(ctx, o, result)
	})
}

// withinDefault says whether jobs under a profile may follow each other in one user namespace. A wider one could reach
// what the kernel keeps there, such as keyrings.
func withinDefault(profile *seccomp.Profile) bool {
	if isBuiltin(profile) {
		return true
	}
	_, err := seccomp.Merge(profile)
	return err == nil
}

func isBuiltin(profile *seccomp.Profile) bool {
	return slices.Contains(seccomp.Builtins(), profile.Name())
}

func (o *order) mostMemory() int64 {
	if o.language != nil && len(o.language.Compile) > 0 {
		return o.compileLimits.Memory
	}
	return int64(o.Limits.Memory)
}

func (t *Templates) run(ctx context.Context, o *order, result *job.Result) error {
	blank := *result
	for attempt := 1; ; attempt++ {
		template, err := t.take(ctx, o)
		if err != nil {
			return err
		}
		err = template.run(ctx, o, result)
		broken := err != nil && template.broken(err)
		t.giveBack(template, broken)
		if !broken || o.begun || attempt == attempts {
			return err
		}
		*result = blank
	}
}

// take returns a template of the image that the job's name stands for now.
func (t *Templates) take(ctx context.Context, o *order) (*template, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	image, err := acquireImage(o.home, o.Image)
	if err != nil {
		return nil, err
	}
	t.mutex.Lock()
	t.busy++
	t.mostBusy = max(t.mostBusy, t.busy)
	for place, idle := range slices.Backward(t.idle) {
		if idle.image.Digest == image.Digest {
			t.idle = slices.Delete(t.idle, place, place+1)
			t.mutex.Unlock()
			_ = image.Close() // The template holds the image itself.
			return idle, nil
		}
	}
	t.mutex.Unlock()
	template, err := newTemplate(o.home, image, t)
	if err != nil {
		t.giveBack(nil, true)
	}
	return template, err
}

func (t *Templates) giveBack(used *template, broken bool) {
	t.mutex.Lock()
	t.busy--
	surplus := used
	if !broken {
		surplus, t.idle = nil, append(t.idle, used)
		if len(t.idle) > t.mostBusy+spareTemplates {
			surplus, t.idle = t.idle[0], t.idle[1:]
		}
	}
	t.mutex.Unlock()
	if surplus != nil {
		t.retire(surplus)
	}
}

func (t *Templates) retire(old *template) {
	if err := old.Close(); err != nil {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		t.failures = append(t.failures, err)
	}
}

// Close removes every template. No job may be running.
func (t *Templates) Close() error {
	var closing sync.WaitGroup
	for _, idle := range t.idle {
		closing.Go(func() { t.retire(idle) })
	}
	closing.Wait()
	t.idle = nil
	return errors.Join(t.failures...)
}
