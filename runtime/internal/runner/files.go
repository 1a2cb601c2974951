package runner

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/instance"
)

// Files writes a sandbox's inputs and follows its changes, each while nothing runs. Only one step may use it at a time,
// but anything else may beside that.
type Files struct {
	sandbox    *instance.Instance
	persistent bool
	// Unlisted is set for a session whose steps list no changes unless they ask to.
	Unlisted bool
	// watchers counts the background jobs, from before their start.
	watchers atomic.Int64

	mutex   sync.Mutex
	tracker *collect.Tracker
}

func newFiles(sandbox *instance.Instance, persistent bool) *Files {
	f := &Files{sandbox: sandbox, persistent: persistent}
	writes := sandbox.Root.CountWrites()
	sandbox.OnClose(writes.Close)
	f.tracker = collect.Open(collect.Config{
		Root: sandbox.Files(), Upper: sandbox.Root.Upper, Lowers: sandbox.Root.Lowers(), Restored: len(sandbox.Spec.Layers), Sync: sandbox.Root.Sync,
		Home: sandbox.Spec.Home, Dir: cmp.Or(sandbox.Spec.Dir, sandbox.Base.Dir()), Persistent: persistent, Writes: writes,
		Idle: func() bool { return f.watchers.Load() == 0 && sandbox.Processes.Idle() },
	})
	sandbox.OnClose(f.tracker.Close)
	return f
}

// Frozen calls use while neither a process nor hutch writes to the files.
func (f *Files) Frozen(use func() error) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.sandbox.Processes.Frozen(use)
}

// Request says which changes a job wants. What hutch has written, and these paths, are none.
func (f *Files) Request(a *admission.Admitted, written []string) collect.Request {
	return collect.Request{
		Collect: a.Collect, Workdir: a.Workdir, Hide: slices.Concat(f.sandbox.Written, written, []string{buildDir, backgroundDir}),
		Clamd: a.Options.Clamd, Out: a.Options.Out, Patch: a.Options.Patch,
	}
}

// Put writes a job's inputs. With a setup, SinceSetup compares with them from then on.
func (f *Files) Put(ctx context.Context, a *admission.Admitted, setup *collect.Request) (warnings []string, err error) {
	if len(a.Files) == 0 {
		return nil, nil
	}
	account, err := accountOf(f.sandbox, a)
	if err != nil {
		return nil, err
	}
	writer := f.sandbox.Writer(account)
	writer.Atomic, writer.Workdir, writer.Workspace, writer.NoSymlinks = a.IsStep, a.Workdir, a.Collect.Workspace, a.Sandbox.NoSymlinks
	err = f.Write(ctx, writer.Destinations(a.Files), setup, func() (err error) {
		if err := f.sandbox.CheckInputsFit(); err != nil {
			return err
		}
		warnings, err = writer.Write(ctx, a.Files)
		return cmp.Or(err, f.sandbox.CheckInputsFit())
	})
	return warnings, err
}

// Write has write change what is at some absolute paths, which is then no step's change.
func (f *Files) Write(ctx context.Context, paths []string, setup *collect.Request, write func() error) error {
	return f.Frozen(func() error { return f.tracker.Put(ctx, paths, setup, write) })
}

// MarkSetup saves the baseline of SinceSetup.
func (f *Files) MarkSetup(ctx context.Context, request collect.Request) error {
	return f.Frozen(func() error { return cmp.Or(f.sandbox.Root.Sync(), f.tracker.MarkSetup(ctx, request)) })
}

// SinceSetup lists every change since then.
func (f *Files) SinceSetup(ctx context.Context, request collect.Request) (changes collect.Changes, err error) {
	err = f.Frozen(func() (err error) {
		changes, err = f.tracker.SinceSetup(ctx, request)
		return err
	})
	return changes, err
}

// exempt calls run, during which nothing that is written is a change.
func (f *Files) exempt(ctx context.Context, run func() (Ending, error)) (Ending, error) {
	frozen := f.Frozen
	if err := frozen(func() error { return f.tracker.BeginExempt(ctx) }); err != nil {
		return Ending{}, err
	}
	ending, err := run()
	return ending, cmp.Or(err, frozen(func() error { return f.tracker.EndExempt(context.WithoutCancel(ctx)) }))
}

// track calls run, and lists the files that changed meanwhile.
func (f *Files) track(ctx context.Context, request collect.Request, run func() (Ending, error)) (ending Ending, changes collect.Changes, err error) {
	switch frozen := f.Frozen; {
	case request.WantsNothing() && f.followsNothing():
		ending, err = run()
		return ending, changes, cmp.Or(err, f.sandbox.Root.Sync())
	case request.WantsNothing() && f.persistent:
		ending, err = f.exempt(ctx, run)
		return ending, changes, cmp.Or(err, f.sandbox.Root.Sync())
	case request.WantsNothing():
		ending, err = run()
		return ending, changes, err
	case !f.continueStep(request): // A freeze costs more than a trivial cell does.
		err = frozen(func() error { return f.tracker.MarkStep(ctx, request) })
	}
	if err == nil {
		ending, err = run()
	}
	if err == nil {
		changes, err = f.collect(context.WithoutCancel(ctx), request) // What was written before a cancellation comes back too.
	}
	return ending, changes, err
}

// collect freezes nothing if nothing was written.
func (f *Files) collect(ctx context.Context, request collect.Request) (changes collect.Changes, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if none, done, err := f.tracker.CollectUnwritten(ctx, request); done {
		return none, err
	}
	err = f.sandbox.Processes.Frozen(func() (err error) {
		changes, err = f.tracker.Collect(ctx, request)
		return err
	})
	return changes, err
}

// followsNothing reports whether no step is owed a list of what is written now, so that nothing needs to be frozen.
func (f *Files) followsNothing() bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.Unlisted && !f.tracker.HasBaseline()
}

func (f *Files) continueStep(request collect.Request) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.tracker.ContinueStep(request)
}

func (f *Files) exemptIfIdle() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.tracker.ExemptIfIdle()
}

// watch calls run beside the steps, which list what is written meanwhile.
func (f *Files) watch(ctx context.Context, request collect.Request, run func() (Ending, error)) (Ending, error) {
	f.watchers.Add(1)
	defer f.watchers.Add(-1)
	if f.followsNothing() {
		return run()
	}
	if err := f.Frozen(func() error { return f.tracker.Watch(ctx, request) }); err != nil {
		return Ending{}, err
	}
	return run()
}
