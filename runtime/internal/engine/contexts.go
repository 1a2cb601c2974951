package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/cell"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/job"
)

// Contexts are a Session's named interpreters. Its owner keeps their definitions, which outlast a sandbox.
type Contexts struct {
	session *Session
	mutex   sync.Mutex
	open    map[string]*Context
}

// A Context provides steps as its Session does, but with an interpreter of its own.
type Context struct {
	steps
	definition job.CellContext
	life       context.Context
	end        context.CancelFunc
	// running guards cells.
	running sync.Mutex
	cells   *cell.Interpreters
}

// Define checks a definition, and fills in its defaults.
func (all *Contexts) Define(c job.CellContext, options job.Options) (job.CellContext, error) {
	a, err := all.session.defaults.Admit(job.Job{Language: c.Language, Workdir: c.Workdir, User: c.User}, options)
	switch {
	case err != nil:
		return c, err
	case a.Lang == nil:
		return c, job.Invalid("bad_field", "the session has no language of its own: give the context one")
	case !a.Lang.HasCells():
		return c, job.Invalid("bad_field", "%s has no cells, so it has no contexts: run its code as a step", a.Language)
	}
	c.Language, c.Workdir, c.User = a.Language, a.Workdir, a.User
	_, err = all.session.sandbox.Account(c.User)
	return c, err
}

// Open returns the Context of a definition that Define gave. Its interpreter starts with its first cell.
func (all *Contexts) Open(definition job.CellContext) *Context {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if c := all.open[definition.Name]; c != nil {
		return c
	}
	c := &Context{steps: steps{all.session}, definition: definition}
	c.cells = &cell.Interpreters{Sandbox: all.session.sandbox, Persistent: true, Workdir: definition.Workdir}
	if c.life, c.end = context.WithCancel(context.Background()); all.open == nil {
		all.open = map[string]*Context{}
	}
	all.open[definition.Name] = c
	return c
}

// End cancels a Context's cell, and kills its interpreter with all that it has started. The next Open starts afresh.
func (all *Contexts) End(name string) error {
	all.mutex.Lock()
	c := all.open[name]
	delete(all.open, name)
	all.mutex.Unlock()
	if c == nil {
		return nil
	}
	c.end()
	c.running.Lock()
	defer c.running.Unlock()
	return c.cells.Kill()
}

func (all *Contexts) close() error {
	for _, c := range all.open {
		_ = c.cells.Close() // It cannot fail.
	}
	return nil
}

// Step is [Session.Step] for a cell of this Context.
func (c *Context) Step(ctx context.Context, j job.Job, options job.Options) (job.Result, error) {
	c.running.Lock()
	defer c.running.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	result, err := run(ctx, c, j, options)
	if result.Status == job.Cancelled && c.life.Err() != nil {
		result.Reason, result.StateLost = "context_ended", true
		result.Message = fmt.Sprintf("the cell was stopped, since its context %q was restarted or removed", c.definition.Name)
	}
	return result, err
}

func (c *Context) admit(j job.Job, options job.Options) (*admission.Admitted, error) {
	own, namesWorkdir := c.definition, j.Workdir != ""
	j.Language, j.Workdir, j.User = cmp.Or(j.Language, own.Language), cmp.Or(j.Workdir, own.Workdir), cmp.Or(j.User, own.User)
	a, err := c.steps.admit(j, options)
	switch {
	case err != nil:
		return nil, err
	case a.Language != own.Language || a.User != own.User:
		return nil, job.Invalid("conflict", "the context %q runs %s as %s: leave language and user out of its cells, or use another context", own.Name, own.Language, own.User)
	}
	a.NamesWorkdir = namesWorkdir
	return a, c.life.Err() // After End, nobody would kill a new interpreter.
}

func (c *Context) lend(ctx context.Context, a *admission.Admitted, use work) (runner.Report, error) {
	return c.steps.lend(ctx, a, func(runner.Source) (runner.Report, error) { return use(c) })
}

// Open makes the Context a [runner.Source].
func (c *Context) Open(a *admission.Admitted, below *overlay.Root) (*runner.Runner, error) {
	r, err := c.steps.Open(a, below)
	return r.WithCells(c.cells), err
}
