package runner

import (
	"cmp"
	"context"
	"slices"

	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/instance"
)

// Files writes a sandbox's inputs and follows its changes, each while nothing runs.
type Files struct {
	sandbox    *instance.Instance
	tracker    *collect.Tracker
	persistent bool
}

func newFiles(sandbox *instance.Instance, persistent bool) Files {
	tracker := collect.Open(collect.Config{
		Root: sandbox.Files(), Upper: sandbox.Root.Upper, Lowers: sandbox.Root.Lowers(), Sync: sandbox.Root.Sync,
		Home: sandbox.Spec.Home, Dir: cmp.Or(sandbox.Spec.Dir, sandbox.Base.Dir()), Persistent: persistent, Idle: sandbox.Processes.Idle,
	})
	sandbox.OnClose(tracker.Close)
	return Files{sandbox, tracker, persistent}
}

// Request says which changes a job wants. What hutch has written, and these paths, are none.
func (f Files) Request(a *admission.Admitted, written []string) collect.Request {
	return collect.Request{
		Collect: a.Collect, Workdir: a.Workdir, Hide: slices.Concat(f.sandbox.Written, written, []string{buildDir}),
		Clamd: a.Options.Clamd, Out: a.Options.Out, Patch: a.Options.Patch,
	}
}

// Put writes a job's inputs. With a setup, SinceSetup compares with them from then on.
func (f Files) Put(ctx context.Context, a *admission.Admitted, setup *collect.Request) (warnings []string, err error) {
	if len(a.Files) == 0 {
		return nil, nil
	}
	account, err := accountOf(f.sandbox, a)
	if err != nil {
		return nil, err
	}
	writer := f.sandbox.Writer(account)
	writer.Atomic, writer.Workdir, writer.Workspace, writer.NoSymlinks = a.IsStep, a.Workdir, a.Collect.Workspace, a.Sandbox.NoSymlinks
	err = f.write(ctx, writer.Destinations(a.Files), setup, func() (err error) {
		warnings, err = writer.Write(ctx, a.Files)
		return err
	})
	return warnings, err
}

func (f Files) write(ctx context.Context, paths []string, setup *collect.Request, write func() error) error {
	return f.sandbox.Processes.Frozen(func() error { return f.tracker.Put(ctx, paths, setup, write) })
}

// MarkSetup saves the baseline of SinceSetup.
func (f Files) MarkSetup(ctx context.Context, request collect.Request) error {
	return f.sandbox.Processes.Frozen(func() error { return cmp.Or(f.sandbox.Root.Sync(), f.tracker.MarkSetup(ctx, request)) })
}

// SinceSetup lists every change since then.
func (f Files) SinceSetup(ctx context.Context, request collect.Request) (changes collect.Changes, err error) {
	err = f.sandbox.Processes.Frozen(func() (err error) {
		changes, err = f.tracker.SinceSetup(ctx, request)
		return err
	})
	return changes, err
}

// exempt calls run, during which nothing that is written is a change.
func (f Files) exempt(ctx context.Context, run func() (Ending, error)) (Ending, error) {
	frozen := f.sandbox.Processes.Frozen
	if err := frozen(func() error { return f.tracker.BeginExempt(ctx) }); err != nil {
		return Ending{}, err
	}
	ending, err := run()
	return ending, cmp.Or(err, frozen(func() error { return f.tracker.EndExempt(context.WithoutCancel(ctx)) }))
}

// track calls run, and lists the files that changed meanwhile.
func (f Files) track(ctx context.Context, request collect.Request, run func() (Ending, error)) (ending Ending, changes collect.Changes, err error) {
	switch frozen := f.sandbox.Processes.Frozen; {
	case request.WantsNothing() && f.persistent:
		ending, err = f.exempt(ctx, run)
		return ending, changes, cmp.Or(err, f.sandbox.Root.Sync())
	case request.WantsNothing():
		ending, err = run()
		return ending, changes, err
	case !f.tracker.ContinueStep(request): // A freeze costs more than a trivial cell does.
		err = frozen(func() error { return f.tracker.MarkStep(ctx, request) })
	}
	if err == nil {
		ending, err = run()
	}
	if err == nil {
		// What was written before a cancellation comes back too.
		err = f.sandbox.Processes.Frozen(func() (err error) {
			changes, err = f.tracker.Collect(context.WithoutCancel(ctx), request)
			return err
		})
	}
	return ending, changes, err
}

// discard takes a step's source and products out of a persistent sandbox. The job may have removed them itself.
func (f Files) discard(paths []string) {
	if len(paths) == 0 {
		return
	}
	_ = f.sandbox.Processes.Frozen(func() error {
		for _, path := range paths {
			_ = f.sandbox.Files().RemoveAll(path)
		}
		return nil
	})
}
