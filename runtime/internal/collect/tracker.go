// Package collect turns what a job changed into the files of its Result, and scans, stores and writes them out. It
// knows nothing of what runs, or how.
package collect

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/hutch/hutch/rootfs/changes"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/internal/worktree"
	"github.com/hutch/hutch/runtime/job"
)

// A folder past one of these is flagged and not examined.
const (
	maxPathBytes = 32 << 10
	maxNameBytes = 64 << 20
)

// Config describes one sandbox's files. The caller keeps the folders open until the Tracker is closed.
type Config struct {
	Root  inroot.Root
	Upper *os.File
	// Lowers are top first. The first Restored of them are a checkpoint's, and so hold changes since the start.
	Lowers   []*os.File
	Restored int
	Home     string
	// Dir is the sandbox's own folder, on disk. MarkSetup saves its baseline there.
	Dir string
	// Persistent is for a sandbox that takes many steps. Idle then reports whether no process is left in it.
	Persistent bool
	Idle       func() bool
	// Sync reports whether what was written to Upper has reached the host's disk.
	Sync func() error
	// Writes may be nil.
	Writes *overlay.WriteCounter
}

// Request says which changes are wanted, and where they go.
type Request struct {
	// Collect has its defaults filled in.
	Collect job.Collect
	Workdir string
	// Hide holds absolute paths that are never changes.
	Hide []string
	// Clamd, Out and Patch are the operator's flags.
	Clamd, Out, Patch string
}

// WantsNothing reports whether no change is to be listed or written.
func (r *Request) WantsNothing() bool { return len(r.Collect.Paths) == 0 && r.Patch == "" }

// Changes are a Result's share of a collection. They come with an error too, if only --out or --patch failed.
type Changes struct {
	Files    []job.File
	Omitted  int
	Warnings []string
}

// Tracker follows the changes in one sandbox. Nothing may run in the sandbox during its calls, unless one says so.
type Tracker struct {
	config  Config
	overlay changes.Overlay
	// setup is loaded when it is first needed.
	setup *baseline
	// latest is the most recent scan, whose digests spare the next one from reading most files.
	latest *changes.Snapshot
	step   stepState
	// open holds every snapshot that is not closed yet.
	open []*changes.Snapshot
}

// baseline is what changes are measured from.
type baseline struct {
	snapshot  *changes.Snapshot
	originals *originals
	// overImage is set for a snapshot that lies on the image alone.
	overImage bool
}

// Open returns a Tracker. It does not touch the disk.
func Open(config Config) *Tracker {
	return &Tracker{config: config, latest: &changes.Snapshot{}, overlay: changes.Overlay{
		Upper: config.Upper, Lowers: config.Lowers, SpillDir: config.Dir, MaxPathBytes: maxPathBytes, MaxNameBytes: maxNameBytes,
	}}
}

// Close frees what the Tracker holds.
func (t *Tracker) Close() error {
	err := t.step.originals.close()
	if t.setup != nil {
		err = errors.Join(err, t.setup.originals.close())
	}
	t.setup, t.latest, t.step = nil, nil, stepState{}
	t.closeUnused()
	return err
}

// syncSession comes before each Result of a session, which also vouches for the files that it does not list.
func (t *Tracker) syncSession() error {
	if !t.config.Persistent {
		return nil
	}
	return t.config.Sync()
}

// scan records the upper, and keeps that as the latest.
func (t *Tracker) scan(ctx context.Context, options changes.ScanOptions) (*changes.Snapshot, error) {
	now, err := t.own(t.overlay.Scan(ctx, t.latest, options))
	if err == nil {
		t.latest = now
	}
	return now, err
}

// own has closeUnused look after a snapshot.
func (t *Tracker) own(snapshot *changes.Snapshot, err error) (*changes.Snapshot, error) {
	if err == nil && !slices.Contains(t.open, snapshot) {
		t.open = append(t.open, snapshot)
	}
	return snapshot, err
}

func (t *Tracker) closeUnused() {
	used := []*changes.Snapshot{t.latest, t.step.base, t.step.patchBase, t.step.beforeExempt}
	if t.setup != nil {
		used = append(used, t.setup.snapshot)
	}
	t.open = slices.DeleteFunc(t.open, func(snapshot *changes.Snapshot) bool {
		if slices.Contains(used, snapshot) {
			return false
		}
		_ = snapshot.Close() // Nothing in it is needed.
		return true
	})
}

func (t *Tracker) patchFilter(v view) patchFilter {
	return patchFilter{tree: worktree.New(t.config.Root), untracked: v.untracked}
}
