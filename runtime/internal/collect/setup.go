package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/rootfs/changes"
	"github.com/hutch/hutch/runtime/internal/worktree"
)

// What a session keeps in its folder.
const (
	setupSnapshotFile  = "setup.snapshot"
	setupOriginalsFile = "setup.originals"
	setupTrackedFile   = "setup.tracked"
)

// ShareSetup gives another folder the baseline that MarkSetup saved in one, as it is now. Two of its files are only ever
// replaced, and the third only grows, so hard links will do.
func ShareSetup(from, to string) error {
	for _, name := range []string{setupSnapshotFile, setupOriginalsFile, setupTrackedFile} {
		err := os.Link(filepath.Join(from, name), filepath.Join(to, name))
		if err != nil && (name != setupTrackedFile || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	return nil
}

// MarkSetup saves the baseline of a session: a record of every file, and the content of those under the working
// directory, since a patch needs the lines that were there before.
func (t *Tracker) MarkSetup(ctx context.Context, r Request) error {
	defer t.closeUnused()
	now, err := t.scan(ctx, changes.ScanOptions{})
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(t.config.Dir, setupOriginalsFile), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	kept, err := newOriginals(file)
	if err != nil {
		return err
	}
	defer kept.close()
	return cmp.Or(file.Sync(), t.saveSetup(ctx, r, baseline{snapshot: now, originals: kept}, now, true))
}

// saveSetup adds the files of written to the originals, and then saves the baseline.
func (t *Tracker) saveSetup(ctx context.Context, r Request, setup baseline, written *changes.Snapshot, readIndex bool) error {
	v, kept := t.viewOf(&r), setup.originals
	err := t.keepOriginals(ctx, kept, written, v, r.Collect, kept.file.Sync)
	if known := len(kept.tracked); err == nil && readIndex {
		if maps.Copy(kept.tracked, t.patchFilter(v).onlyTracked()); len(kept.tracked) > known {
			err = kept.tracked.Save(filepath.Join(t.config.Dir, setupTrackedFile))
		}
	}
	if err == nil {
		err = durable.Write(filepath.Join(t.config.Dir, setupSnapshotFile), 0o600, func(file *os.File) error { return setup.snapshot.Save(file) })
	}
	if err != nil {
		return fmt.Errorf("save the state of the session's files: %w", err)
	}
	return nil
}

func (t *Tracker) loadSetup() error {
	if t.setup != nil {
		return nil
	}
	snapshot, err := t.own(changes.Load(filepath.Join(t.config.Dir, setupSnapshotFile)))
	if err != nil {
		return fmt.Errorf("load the state of the session's files after its setup: %w", err)
	}
	tracked, err := worktree.LoadPaths(filepath.Join(t.config.Dir, setupTrackedFile))
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(t.config.Dir, setupOriginalsFile), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	kept, err := openOriginals(file, tracked)
	if err == nil {
		t.setup = &baseline{snapshot: snapshot, originals: kept, overImage: true}
	}
	return err
}

// SinceSetup returns all that differs from the baseline of MarkSetup, and writes Out and Patch. The next step still
// lists what it would have.
func (t *Tracker) SinceSetup(ctx context.Context, r Request) (Changes, error) {
	defer t.closeUnused()
	if r.WantsNothing() {
		return Changes{}, nil
	}
	from, v := baseline{snapshot: &changes.Snapshot{}, overImage: true}, t.viewOf(&r)
	if r.Collect.Since != "start" {
		if err := t.loadSetup(); err != nil {
			return Changes{}, err
		}
		from = *t.setup
	}
	if err := t.syncSession(); err != nil {
		return Changes{}, err
	}
	now, err := t.own(t.overlay.Scan(ctx, from.snapshot, changes.ScanOptions{Scope: v.scanned, Final: true}))
	if err != nil {
		return Changes{}, err
	}
	return t.collect(ctx, &r, v, from.snapshot, from, now)
}

// Put has write make or replace what is at some absolute paths, which is then no step's change. With a setup, it
// becomes part of the baseline of MarkSetup too.
func (t *Tracker) Put(ctx context.Context, paths []string, setup *Request, write func() error) error {
	defer t.closeUnused()
	if t.ExemptIfIdle(); !t.step.pending && setup == nil {
		return write()
	}
	scope := &changes.Scope{}
	for _, name := range paths {
		// A link is replaced by a file, and followed by a folder.
		scope.Roots = append(scope.Roots, t.overlay.Resolve(name), path.Join(t.overlay.Resolve(path.Dir(name)), path.Base(name)))
	}
	before, err := t.own(t.overlay.Scan(ctx, &changes.Snapshot{}, changes.ScanOptions{Scope: scope, Final: true}))
	if err != nil {
		return err
	}
	failure := write() // What it wrote before it failed is an input as well.
	return cmp.Or(failure, t.rebaseAll(context.WithoutCancel(ctx), before, scope, setup))
}

func (t *Tracker) rebaseAll(ctx context.Context, before *changes.Snapshot, scope *changes.Scope, setup *Request) error {
	after, err := t.own(t.overlay.Scan(ctx, t.latest, changes.ScanOptions{Scope: scope}))
	if err != nil {
		return err
	}
	if t.step.pending {
		if err := t.leaveOutOfStep(ctx, before, after); err != nil {
			return err
		}
	}
	if setup == nil {
		return nil
	}
	if err := errors.Join(t.config.Sync(), t.loadSetup()); err != nil {
		return err
	}
	rebased, err := t.own(t.overlay.Rebase(t.setup.snapshot, before, after, nil))
	if err != nil {
		return err
	}
	bringsFolder := slices.ContainsFunc(scope.Roots, func(root string) bool { return t.config.Root.Is(root, unix.S_IFDIR) })
	if err = t.saveSetup(ctx, *setup, baseline{snapshot: rebased, originals: t.setup.originals}, after, bringsFolder); err == nil {
		t.setup.snapshot = rebased
	}
	return err
}
