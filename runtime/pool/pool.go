// Package pool runs many jobs, each in a fresh sandbox with the isolation of package sandbox, at a small part of the cost.
//
// A [Pool] starts a container once for each image and worker, and clones a sandbox from it for each job. Python
// programs run in a fork of an interpreter that has already started. Call [sandbox.Init] first in main.
package pool

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"unicode"

	"github.com/hutch/hutch/runtime/internal/engine"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

// Options configure a [Pool]. The zero value is ready to use.
type Options struct {
	// Options hold for every job, so they can have no streams, OnCase, Out or Patch.
	sandbox.Options
	// Parallel is how many jobs run at once, memory allowing. The default is the number of processors.
	Parallel int
	// Preload names Python modules to import before forking.
	Preload []string
	// NoFork starts a new interpreter for each Python job, so that no two share an address layout or a hash seed.
	NoFork bool
}

// Pool is safe for concurrent use.
type Pool struct {
	options   job.Options
	templates *engine.Pool
	// Each job holds running for reading, so that Close waits for all.
	running sync.RWMutex
	closed  bool
}

// New returns a Pool. Nothing is started before the first job.
func New(options Options) (*Pool, error) {
	switch {
	case options.Parallel < 0:
		return nil, job.Invalid("bad_usage", "--parallel is %d: it must be 1 or more", options.Parallel)
	case options.NoFork && len(options.Preload) > 0:
		return nil, job.Invalid("bad_usage", "--preload works through forking: leave it or --no-fork out")
	case options.Stdin != nil || options.Stdout != nil || options.Stderr != nil || options.OnCase != nil || options.Out != "" || options.Patch != "":
		return nil, job.Invalid("bad_usage", "jobs side by side cannot share streams, --out or --patch: take output and files from each Result")
	}
	for _, name := range options.Preload {
		foreign := func(r rune) bool { return r != '.' && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		if name == "" || strings.ContainsFunc(name, foreign) {
			return nil, job.Invalid("bad_usage", "--preload takes the name of a Python module, such as pandas, not %.80q", name)
		}
	}
	gate := newGate(cmp.Or(options.Parallel, runtime.GOMAXPROCS(0)), availableMemory)
	return &Pool{options: job.Options(options.Options), templates: engine.NewPool(options.Preload, options.NoFork, gate.enter)}, nil
}

// Run waits for its turn, which does not count against the job's time, and then is like [sandbox.Run].
func (p *Pool) Run(ctx context.Context, j job.Job) (job.Result, error) {
	return p.run(ctx, j, p.options)
}

// RunBuffered is Run with the option Buffered, for this job alone.
func (p *Pool) RunBuffered(ctx context.Context, j job.Job) (job.Result, error) {
	options := p.options
	options.Buffered = true
	return p.run(ctx, j, options)
}

// RunWith is Run with options for this job alone, in place of the Pool's. They may have streams, but must name the same Home.
func (p *Pool) RunWith(ctx context.Context, j job.Job, options sandbox.Options) (job.Result, error) {
	return p.run(ctx, j, job.Options(options))
}

func (p *Pool) run(ctx context.Context, j job.Job, options job.Options) (job.Result, error) {
	p.running.RLock()
	defer p.running.RUnlock()
	if p.closed {
		err := errors.New("the pool is closed")
		return job.ErrorResult(j, err), err
	}
	return p.templates.Run(ctx, j, options)
}

// Close waits for the jobs that were begun, and removes the templates.
func (p *Pool) Close() error {
	p.running.Lock()
	defer p.running.Unlock()
	p.closed = true
	return p.templates.Close()
}
