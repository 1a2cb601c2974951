package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/job"
)

const (
	// templateScratch and templateShm serve only what preloaded modules write as they are imported.
	templateScratch = 64 << 20
	templateShm     = 1 << 20
)

// A template is a container in which no job runs. It serves one job at a time, so that no two share a user namespace
// while both are alive.
type template struct {
	*foundation
	owner        *Templates
	interpreters []*interpreter
	spare        *spare
	lastShape    shape

	// The last sandbox is torn down while the next one starts.
	teardown        sync.WaitGroup
	teardownFailure error
}

// newTemplate takes over the image.
func newTemplate(home string, image *images.Image, owner *Templates) (_ *template, err error) {
	t := &template{owner: owner}
	if t.foundation, err = newFoundation(home, image); err != nil {
		return nil, err
	}
	defer t.undo.RunOnError(&err)
	root, err := t.stage.Mount(overlay.Scratch{Bytes: templateScratch}, nil)
	if err != nil {
		return nil, err
	}
	t.undo.Add(root.Close)
	if err := t.start(root, templateShm); err != nil {
		return nil, err
	}
	return t, nil
}

// setWritable opens or closes the template's root for writing. It must be closed while a forked interpreter runs, whose
// /proc/self/exe leads there.
func (t *template) setWritable(writable bool) error {
	flags := unix.MS_REMOUNT | unix.MS_BIND | unix.MS_NOSUID | unix.MS_NODEV
	if !writable {
		flags |= unix.MS_RDONLY
	}
	return t.container.Guest.Mount(guest.Action{Kind: guest.Mount, Target: "/", Flags: flags})
}

func (t *template) run(ctx context.Context, o *order, result *job.Result) error {
	if len(o.Cases) > 0 {
		return t.runCases(ctx, o, result)
	}
	s, err := t.open(o, nil)
	if err != nil {
		return err
	}
	return errors.Join(s.perform(ctx, o, result), t.release(s))
}

// open makes a sandbox. If base is not nil, the sandbox starts with what was written there.
func (t *template) open(o *order, base *overlay.Root) (_ *Sandbox, err error) {
	s, err := t.empty(o, base)
	if err != nil {
		return nil, err
	}
	defer s.undo.RunOnError(&err)
	return s, s.equip()
}

func (t *template) clone(o *order, base *overlay.Root) (_ *Sandbox, err error) {
	s := &Sandbox{opening: o, foundation: t.foundation, template: t}
	defer s.undo.RunOnError(&err)
	if err := s.mountRoot(base); err != nil {
		return nil, err
	}
	s.undo.Add(s.root.Close)
	tree, err := s.root.Tree()
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	if s.guest, s.namespaces, err = t.container.Clone(tree, o.sharedMemory()); err != nil {
		return nil, err
	}
	s.undo.Add(s.guest.Close)
	return s, nil
}

// release returns once nothing of the job runs any more, and leaves the rest of its sandbox to go meanwhile.
func (t *template) release(s *Sandbox) error {
	// Without a shared group, every step was killed as it ended.
	if s.shared != nil {
		if err := s.shared.Kill(); err != nil {
			return errors.Join(err, s.Close())
		}
	}
	t.teardown.Wait()
	t.teardown.Go(func() { t.teardownFailure = cmp.Or(t.teardownFailure, s.Close()) })
	return nil
}

// broken reports whether a job's error leaves the template in doubt. Only a refusal or a cancellation does not.
func (t *template) broken(err error) bool {
	_, explained := errors.AsType[*job.Error](err)
	return closed(t.container.Guest.Gone()) || !explained && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

func (t *template) Close() error {
	t.teardown.Wait()
	failures := []error{t.teardownFailure, t.dropSpare()}
	for _, each := range t.interpreters {
		failures = append(failures, each.close())
	}
	return errors.Join(append(failures, t.foundation.Close())...)
}
