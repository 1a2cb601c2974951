// Package collect turns what a job changed into the files of its Result, and scans, stores and writes them out.
package collect

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"

	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/rootfs/changes"
	"github.com/hutch/hutch/runtime/job"
)

// A folder past one of these is flagged and not examined.
const (
	maxPathBytes = 32 << 10
	maxNameBytes = 64 << 20
)

// What a session keeps in its folder.
const (
	setupSnapshotFile  = "setup.snapshot"
	setupOriginalsFile = "setup.originals"
)

// Config describes one sandbox's files. The caller keeps the folders open until the Tracker is closed.
type Config struct {
	Upper *os.File
	// Lowers are top first.
	Lowers []*os.File
	Home   string
	// Dir is the sandbox's own folder, on disk.
	Dir string
	// Keep is for a session: the baseline of MarkSetup is saved in Dir, where a later Tracker finds it.
	Keep bool
	// Sync, if set, reports whether what was written to Upper has reached the host's disk.
	Sync func() error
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
	// SinceSetup compares with the baseline of MarkSetup, in place of that of MarkStep.
	SinceSetup bool
}

func (r *Request) wantsNothing() bool { return len(r.Collect.Paths) == 0 && r.Patch == "" }

// Tracker follows the changes in one sandbox. Nothing may run in the sandbox during its calls.
type Tracker struct {
	config  Config
	overlay changes.Overlay
	// setup is loaded when it is first needed.
	setup *baseline
	// latest is the most recent scan, whose digests spare the next one from reading most files.
	latest *changes.Snapshot
	// current is the scope in which latest can serve as the next baseline, if there is one.
	current *changes.Scope
	// step is set between MarkStep and Collect. Its snapshot is latest.
	step *step
}

// baseline is what changes are measured from.
type baseline struct {
	snapshot  *changes.Snapshot
	originals *originals
}

type step struct {
	view      view
	originals *originals
}

// Open returns a Tracker. It does not touch the disk.
func Open(config Config) (*Tracker, error) {
	return &Tracker{config: config, latest: &changes.Snapshot{}, overlay: changes.Overlay{
		Upper: config.Upper, Lowers: config.Lowers, SpillDir: config.Dir, MaxPathBytes: maxPathBytes, MaxNameBytes: maxNameBytes,
	}}, nil
}

// Close frees what the Tracker holds.
func (t *Tracker) Close() error {
	t.endStep()
	t.setLatest(&changes.Snapshot{}, nil)
	if t.setup == nil {
		return nil
	}
	return errors.Join(t.setup.snapshot.Close(), t.setup.originals.close())
}

// MarkSetup saves the baseline of a session: a record of every file, and the content of those under the working
// directory, since a patch needs the lines that were there before.
func (t *Tracker) MarkSetup(ctx context.Context, r Request) error {
	if err := t.sync(); err != nil {
		return err
	}
	if err := t.scan(ctx, changes.ScanOptions{}); err != nil {
		return err
	}
	err := durable.Write(filepath.Join(t.config.Dir, setupOriginalsFile), 0o600, func(file *os.File) error {
		return t.keepOriginals(ctx, file, t.viewOf(&r).workdir, r.Collect)
	})
	if err == nil {
		err = durable.Write(filepath.Join(t.config.Dir, setupSnapshotFile), 0o600, func(file *os.File) error { return t.latest.Save(file) })
	}
	if err != nil {
		return fmt.Errorf("save the state of the session's files: %w", err)
	}
	return nil
}

func (t *Tracker) loadSetup() (*baseline, error) {
	if t.setup != nil {
		return t.setup, nil
	}
	snapshot, err := changes.Load(filepath.Join(t.config.Dir, setupSnapshotFile))
	if err != nil {
		return nil, fmt.Errorf("load the state of the session's files after its setup: %w", err)
	}
	file, err := os.Open(filepath.Join(t.config.Dir, setupOriginalsFile))
	if err != nil {
		return nil, errors.Join(err, snapshot.Close())
	}
	t.setup = &baseline{snapshot, &originals{file: file}}
	return t.setup, nil
}

// MarkStepAtLastCollect is a MarkStep that walks nothing, so it alone may be called while things run: the step starts
// from what the last Collect saw. If that will not do, it returns false.
func (t *Tracker) MarkStepAtLastCollect(r Request) bool {
	if t.current == nil || r.Patch != "" {
		return false
	}
	next := &step{view: t.viewOf(&r)}
	if !reflect.DeepEqual(t.current, next.view.scanned) {
		return false
	}
	t.step, t.current = next, nil
	return true
}

// MarkStep records the baseline of the step that is about to run.
func (t *Tracker) MarkStep(ctx context.Context, r Request) (err error) {
	t.endStep()
	t.current = nil
	if r.wantsNothing() {
		return nil
	}
	next := &step{view: t.viewOf(&r)}
	if r.Collect.Since != "start" {
		if err := t.scan(ctx, changes.ScanOptions{Scope: next.view.scanned}); err != nil {
			return err
		}
	}
	if r.Collect.Since != "start" && r.Patch != "" {
		if next.originals, err = t.keepStepOriginals(ctx, next.view.workdir, r.Collect); err != nil {
			return fmt.Errorf("keep the files under %s for --patch: %w", r.Workdir, err)
		}
	}
	t.step = next
	return nil
}

// Collect fills in the Result's files, adds to its warnings, and writes Out and Patch. If it fails to write those, the
// Result has its files all the same. With no step marked, as after a failed setup, a step has no changes.
func (t *Tracker) Collect(ctx context.Context, r Request, result *job.Result) error {
	defer t.endStep()
	if r.wantsNothing() {
		return nil
	}
	c, err := newCollection(t, &r, result)
	if err != nil {
		return err
	}
	if err := t.compare(ctx, c); err != nil {
		return err
	}
	return c.run(ctx)
}

// compare gives the collection its view and its two snapshots.
func (t *Tracker) compare(ctx context.Context, c *collection) error {
	if t.step != nil {
		c.view = t.step.view
	} else {
		c.view = t.viewOf(c.Request)
	}
	switch {
	case c.Collect.Since == "start":
		c.before = baseline{snapshot: &changes.Snapshot{}}
	case c.SinceSetup:
		setup, err := t.loadSetup()
		if err != nil {
			return err
		}
		c.before = *setup
	case t.step != nil:
		c.before = baseline{t.latest, t.step.originals}
	default:
		c.before, c.after = baseline{snapshot: t.latest}, t.latest
		return nil
	}
	options := changes.ScanOptions{Scope: c.view.scanned, Final: !t.config.Keep}
	now, err := t.overlay.Scan(ctx, t.latest, options)
	if err != nil {
		return err
	}
	// The old snapshot may be the baseline, so it stays open until the collection is done.
	c.after, c.finish = now, func() { t.setLatest(now, &options) }
	return nil
}

func (t *Tracker) scan(ctx context.Context, options changes.ScanOptions) error {
	now, err := t.overlay.Scan(ctx, t.latest, options)
	if err == nil {
		t.setLatest(now, nil)
	}
	return err
}

// setLatest takes the options of a scan after which nothing is about to run.
func (t *Tracker) setLatest(now *changes.Snapshot, idleAfter *changes.ScanOptions) {
	if now != t.latest {
		_ = t.latest.Close() // Its file has no name, and nothing in it is needed.
	}
	t.latest, t.current = now, nil
	if idleAfter != nil && !idleAfter.Final {
		t.current = idleAfter.Scope
	}
}

func (t *Tracker) endStep() {
	if t.step != nil {
		_ = t.step.originals.close() // As in setLatest.
	}
	t.step = nil
}

func (t *Tracker) sync() error {
	if t.config.Sync == nil {
		return nil
	}
	return t.config.Sync()
}
