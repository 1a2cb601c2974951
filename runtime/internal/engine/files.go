package engine

import (
	"cmp"
	"context"
	"os"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/runtime/internal/checkpoint"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/job"
)

// Changes lists every change since the setup.
func (s *Session) Changes(ctx context.Context, c job.Collect, options job.Options) (job.Result, error) {
	var changes collect.Changes
	a, err := s.defaults.Admit(job.Job{Collect: c}, options)
	if err == nil {
		changes, err = s.runner.Files.SinceSetup(ctx, s.runner.Files.Request(a, nil))
	}
	result, _ := resultOf(job.Job{}, runner.Report{}.With(runner.Ending{}, changes), err) // A cancellation is an error here.
	return result, err
}

// Put writes files as a Job's inputs are written. Unless asChange is set, Changes then compares with them.
func (s *Session) Put(ctx context.Context, files []job.Input, asChange bool, options job.Options) (warnings []string, err error) {
	a, err := s.defaults.Admit(job.Job{Files: files}, options)
	if err = cmp.Or(err, s.sandbox.Root.Intact()); err != nil {
		return nil, err
	}
	var setup *collect.Request
	if !asChange {
		setup = new(s.runner.Files.Request(a, nil))
	}
	warnings, err = s.runner.Files.Put(ctx, a, setup)
	return warnings, cmp.Or(s.sandbox.Root.Sync(), err)
}

// Edit is Put for any other change to what is at some absolute paths.
func (s *Session) Edit(ctx context.Context, paths []string, edit func(root *os.File) error) error {
	if err := s.sandbox.Root.Intact(); err != nil {
		return err
	}
	err := s.runner.Files.Write(ctx, paths, nil, func() error { return edit(s.sandbox.Root.Dir) })
	return cmp.Or(s.sandbox.Root.Sync(), err)
}

// Frozen calls use with the sandbox's files, which are hostile, once they are on disk and while nothing changes them.
func (s *Session) Frozen(use func(checkpoint.Source) error) error {
	return s.runner.Files.Frozen(func() error {
		root := s.sandbox.Root
		if err := root.Sync(); err != nil {
			return err
		}
		return use(checkpoint.Source{Merged: root.Dir, Upper: root.Upper, Lowers: root.Lowers(), Restored: len(s.sandbox.Spec.Layers)})
	})
}

// Salvage is Frozen, but calls use even on files that cannot be trusted. Its error then says so.
func (s *Session) Salvage(use func(checkpoint.Source) error) error {
	return s.runner.Files.Frozen(func() error {
		return cmp.Or(s.sandbox.Root.Sync(), use(checkpoint.Source{Merged: s.sandbox.Root.Dir}))
	})
}

// Commit makes an image of the sandbox's files, and returns its digest.
func (s *Session) Commit(ctx context.Context, name string) (digest string, err error) {
	store, err := images.Open(s.sandbox.Spec.Home)
	if err != nil {
		return "", err
	}
	err = s.Frozen(func(files checkpoint.Source) error {
		return files.AsOneLayer(ctx, s.sandbox.Base.Dir(), func(layer *os.File) (err error) {
			digest, err = store.Commit(ctx, name, s.sandbox.Base.Image, layer, files.Merged)
			return err
		})
	})
	return digest, err
}
