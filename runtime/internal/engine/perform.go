package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/inputs"
	"github.com/hutch/hutch/runtime/job"
)

// perform takes a job from its inputs to its changed files. What the program did goes into result.
func (s *Sandbox) perform(ctx context.Context, o *order, result *job.Result) error {
	if err := s.prepare(ctx, o, result); err != nil || !result.Success {
		return err
	}
	if s.isCell(o) {
		return s.tracked(ctx, o, nil, result, func() error { return s.runCell(ctx, o, result) })
	}
	p, err := s.build(ctx, o, result)
	if s.keep != nil {
		defer s.discard(p)
	}
	if err != nil || !result.Success {
		return err
	}
	return s.tracked(ctx, o, p.written, result, func() error { return s.runTask(ctx, o, p.task(o), result) })
}

func (s *Sandbox) isCell(o *order) bool {
	if o.Cell != nil {
		return *o.Cell
	}
	return o.SessionID != "" && o.language != nil && o.language.HasCells()
}

// prepare writes the inputs and runs the setup commands.
func (s *Sandbox) prepare(ctx context.Context, o *order, result *job.Result) error {
	if err := errors.Join(s.describe(o, result), s.makeWorkdir(ctx, o)); err != nil {
		return err
	}
	warnings, err := s.put(ctx, o, nil)
	if result.Warnings = append(result.Warnings, warnings...); err != nil || len(o.Setup) == 0 {
		return err
	}
	return s.exempt(ctx, func() error { return s.runSetup(ctx, o, result) })
}

// exempt calls run, during which nothing that is written is a change.
func (s *Sandbox) exempt(ctx context.Context, run func() error) error {
	if err := s.still(func() error { return s.tracker.BeginExempt(ctx) }); err != nil {
		return err
	}
	return cmp.Or(run(), s.still(func() error { return s.tracker.EndExempt(context.WithoutCancel(ctx)) }))
}

func (s *Sandbox) runSetup(ctx context.Context, o *order, result *job.Result) error {
	shell, left := "/bin/sh", o.Limits.SetupTimeout
	if s.files().Exists("/bin/bash") {
		shell = "/bin/bash"
	}
	for _, command := range o.Setup {
		began := time.Now()
		t := task{phase: setupPhase, subject: "the setup command " + quote(command), argv: []string{shell, "-c", command}, wallTime: left}
		if err := s.runAside(ctx, o, t, result); err != nil || !result.Success {
			return err
		}
		if left != job.Forever {
			left -= job.Duration(time.Since(began))
		}
	}
	return nil
}

func (s *Sandbox) put(ctx context.Context, o *order, setup *collect.Request) (warnings []string, err error) {
	if len(o.Files) == 0 {
		return nil, nil
	}
	writer := s.writer(o)
	err = s.still(func() error {
		return s.tracker.Put(ctx, writer.Destinations(o.Files), setup, func() (err error) {
			warnings, err = writer.Write(ctx, o.Files)
			return err
		})
	})
	return warnings, err
}

func (s *Sandbox) writer(o *order) inputs.Writer {
	return inputs.Writer{
		Root: s.files(), Atomic: s.keep != nil && s.tracker != nil && s.opening.Files == nil, Workdir: o.Workdir, ID: o.id(), Home: o.home, Workspace: o.Collect.Workspace,
		NoSymlinks: o.pathsChecked, Mounts: s.opening.Mounts,
	}
}

// makeWorkdir gives the job a folder of the image that it could not write to.
func (s *Sandbox) makeWorkdir(ctx context.Context, o *order) error {
	if s.mounted(o.Workdir) {
		return nil
	}
	stat, exists := s.files().Stat(o.Workdir)
	switch {
	case !exists || stat.Mode&unix.S_IFMT != unix.S_IFDIR:
		return s.still(func() error {
			return s.tracker.Put(ctx, []string{o.Workdir}, nil, func() error { return s.writer(o).MkdirAll(o.Workdir) })
		})
	case o.id() == 0 || stat.Uid == outsideID(o.id()) || stat.Mode&0o003 == 0o003 || o.Workdir != s.opening.Workdir:
		return nil
	}
	return s.files().Own(o.Workdir, int(outsideID(o.id())), stat.Mode&0o7777|0o700)
}

// runAside runs a setup command or a compiler, whose output and cost count only if it fails.
func (s *Sandbox) runAside(ctx context.Context, o *order, t task, result *job.Result) error {
	s.tracker.ExemptIfIdle()
	aside := *result
	if err := s.runTask(ctx, o, t, &aside); err != nil || !aside.Success {
		*result = aside
		return err
	}
	result.Denied = aside.Denied
	return nil
}

// tracked has run do the run step, and lists the files that changed meanwhile.
func (s *Sandbox) tracked(ctx context.Context, o *order, written []string, result *job.Result, run func() error) error {
	request := s.collectRequest(o, written)
	if request.WantsNothing() && s.keep == nil {
		return run()
	} else if request.WantsNothing() {
		return cmp.Or(s.exempt(ctx, run), s.root.Sync())
	}
	// A freeze costs more than a trivial cell does.
	if !s.tracker.ContinueStep(request) {
		if err := s.still(func() error { return s.tracker.MarkStep(ctx, request) }); err != nil {
			return err
		}
	}
	if err := run(); err != nil {
		return err
	}
	// What was written before a cancellation comes back too.
	return s.still(func() error {
		found, err := s.tracker.Collect(context.WithoutCancel(ctx), request)
		recordChanges(found, result)
		return err
	})
}

func recordChanges(found collect.Changes, result *job.Result) {
	result.Files, result.FilesOmitted = append(result.Files, found.Files...), found.Omitted
	result.Warnings = append(result.Warnings, found.Warnings...)
}

func (s *Sandbox) collectRequest(o *order, written []string) collect.Request {
	return collect.Request{
		Collect: o.Collect, Workdir: o.Workdir, Hide: slices.Concat(s.hidden, written, []string{buildDir}),
		Clamd: o.options.Clamd, Out: o.options.Out, Patch: o.options.Patch,
	}
}

// stdin returns nil when the program has no input.
func (o *order) stdin() io.Reader {
	switch {
	case o.Stdin != "":
		return strings.NewReader(o.Stdin)
	case len(o.StdinBase64) > 0:
		return bytes.NewReader(o.StdinBase64)
	}
	return o.options.Stdin
}
