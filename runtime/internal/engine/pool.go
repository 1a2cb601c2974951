package engine

import (
	"context"

	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/buildcache"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/internal/warm"
	"github.com/hutch/hutch/runtime/job"
)

const (
	// attempts bounds the templates that may die under one job before it has begun.
	attempts = 3
	// keptBuilds is how many bytes of compiled programs a Pool holds in memory.
	keptBuilds = 64 << 20
)

// A Gate holds an admitted job back until there is room for it.
type Gate func(ctx context.Context, memory int64) (release func(), err error)

// Pool runs jobs in sandboxes that are cloned from warm templates. It is safe for concurrent use.
type Pool struct {
	templates *warm.Pool
	gate      Gate
	builds    *buildcache.Cache
}

// NewPool starts nothing yet. Preload names the Python modules that forked interpreters have imported already.
func NewPool(preload []string, noFork bool, gate Gate) *Pool {
	return &Pool{&warm.Pool{Shared: languages.Drivers(), Preload: preload, NoFork: noFork}, gate, buildcache.New(keptBuilds)}
}

// Run runs a job in a fresh sandbox.
func (p *Pool) Run(ctx context.Context, j job.Job, options job.Options) (job.Result, error) {
	return run(ctx, p, j, options)
}

// Close removes every template. No job may be running.
func (p *Pool) Close() error { return p.templates.Close() }

func (p *Pool) admit(j job.Job, options job.Options) (*admission.Admitted, error) {
	return admission.Admit(j, options)
}

func (p *Pool) lend(ctx context.Context, a *admission.Admitted, use work) (runner.Report, error) {
	release, err := p.gate(ctx, a.MostMemory())
	if err != nil {
		return runner.Report{}, err
	}
	defer release()
	if !a.Clonable() {
		return (&cold{builds: p.builds}).lend(ctx, a, use)
	}
	return p.lendTemplate(ctx, a, use)
}

func (p *Pool) lendTemplate(ctx context.Context, a *admission.Admitted, use work) (runner.Report, error) {
	for attempt := 1; ; attempt++ {
		if err := ctx.Err(); err != nil {
			return runner.Report{}, err
		}
		template, err := p.templates.Take(a.Sandbox)
		if err != nil {
			return runner.Report{}, err
		}
		report, err := use(clones{p, template})
		if retry := p.templates.Return(template, err); !retry || attempt == attempts {
			return report, err
		}
	}
}

type clones struct {
	pool     *Pool
	template *warm.Template
}

// Apart takes no ticket of the gate: a job that waited for a second one while it held the first could wait for ever.
func (c clones) Apart(a *admission.Admitted) (runner.Source, func(error), error) {
	template, err := c.pool.templates.Take(a.Sandbox)
	if err != nil {
		return nil, nil, err
	}
	return clones{c.pool, template}, func(err error) { c.pool.templates.Return(template, err) }, nil
}

func (c clones) Builds() *buildcache.Cache { return c.pool.builds }

func (c clones) Open(a *admission.Admitted, below *overlay.Root) (*runner.Runner, error) {
	sandbox, err := c.template.Open(a.Sandbox, below)
	if err != nil {
		return nil, err
	}
	return runner.New(sandbox, runner.Config{Workdir: a.Workdir, Env: a.Env, Builds: c.pool.builds}), nil
}

func (c clones) Release(r *runner.Runner) error { return c.template.Release(r.Sandbox) }
