package collect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/rootfs/changes"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/job"
)

// stepState is what the next step's changes are measured from. A step starts where the last one ended, so that what a
// process writes between the two is listed once. What hutch writes meanwhile is rebased into that.
type stepState struct {
	// base was scanned in scope. It is nil when a new scan will do as well.
	base  *changes.Snapshot
	scope *changes.Scope
	// pending means that processes may have written since base.
	pending bool
	// collected is from just before the last Collect's scan.
	collected overlay.Reading
	// beforeExempt is set between BeginExempt and EndExempt, if anything is pending.
	beforeExempt *changes.Snapshot

	view view
	// patchBase is where a patch starts, and originals has its content.
	patchBase *changes.Snapshot
	originals *originals
	limits    job.Collect
}

// ContinueStep is a MarkStep that walks nothing, so it may be called while things run. If that will not do, it
// returns false.
func (t *Tracker) ContinueStep(r Request) bool {
	if t.step.base == nil || r.Patch != "" {
		return false
	}
	t.step.view = t.viewOf(&r)
	same := reflect.DeepEqual(t.step.scope, t.step.view.scanned)
	t.step.pending = t.step.pending || same
	return same
}

// HasBaseline reports whether the next step's changes are measured from an earlier moment than its start.
func (t *Tracker) HasBaseline() bool { return t.step.base != nil }

// Watch is for a process that runs beside the steps: what is written from now on is the next step's change.
func (t *Tracker) Watch(ctx context.Context, r Request) (err error) {
	defer t.closeUnused()
	if t.step.base == nil {
		err = t.rebaseStep(ctx, nil, t.viewOf(&r).scanned)
	}
	t.step.pending = t.step.base != nil
	return err
}

// MarkStep records the baseline of the step that is about to run.
func (t *Tracker) MarkStep(ctx context.Context, r Request) error {
	defer t.closeUnused()
	s := &t.step
	defer func() { s.pending = s.base != nil }() // The step itself is about to write.
	if s.view = t.viewOf(&r); r.Collect.Since == "start" {
		return nil
	}
	var before *changes.Snapshot
	if s.pending {
		var err error
		if before, err = t.scan(ctx, changes.ScanOptions{Scope: s.scope}); err != nil {
			return err
		}
	}
	if err := t.rebaseStep(ctx, before, s.view.scanned); err != nil || r.Patch == "" {
		return err
	}
	// A patch starts where the last one ended, if the last step made one.
	if s.patchBase = t.latest; s.originals != nil {
		s.patchBase = s.base
	}
	return t.keepStepOriginals(ctx, r)
}

// rebaseStep scans in scope, and takes what differs from before as no change. With no before, nothing is a change.
func (t *Tracker) rebaseStep(ctx context.Context, before *changes.Snapshot, scope *changes.Scope) error {
	base, err := t.scan(ctx, changes.ScanOptions{Scope: scope})
	if err == nil && before != nil {
		base, err = t.own(t.overlay.Rebase(t.step.base, before, base, t.step.scope))
	}
	if err == nil {
		t.step.base, t.step.scope = base, scope
	}
	return err
}

// leaveOutOfStep makes what hutch wrote between two snapshots no change, also for a step that is running.
func (t *Tracker) leaveOutOfStep(ctx context.Context, before, after *changes.Snapshot) error {
	s := &t.step
	for _, base := range []**changes.Snapshot{&s.base, &s.patchBase} {
		if *base == nil {
			continue
		}
		rebased, err := t.own(t.overlay.Rebase(*base, before, after, s.scope))
		if err != nil {
			return err
		}
		*base = rebased
	}
	if s.patchBase == nil || s.originals == nil {
		return nil
	}
	return t.keepOriginals(ctx, s.originals, after, s.view, s.limits, func() error { return nil })
}

func (t *Tracker) keepStepOriginals(ctx context.Context, r Request) (err error) {
	s := &t.step
	if s.limits = r.Collect; s.originals == nil {
		file, err := dirfd.Scratch(t.config.Dir)
		if err != nil {
			return err
		}
		if s.originals, err = newOriginals(file); err != nil {
			return err
		}
	}
	maps.Copy(s.originals.tracked, t.patchFilter(s.view).onlyTracked())
	if err := t.keepOriginals(ctx, s.originals, t.latest, s.view, r.Collect, func() error { return nil }); err != nil {
		return fmt.Errorf("keep the files under %s for --patch: %w", r.Workdir, err)
	}
	return nil
}

// Collect returns what has changed since the step was marked, and writes Out and Patch.
func (t *Tracker) Collect(ctx context.Context, r Request) (Changes, error) {
	defer t.closeUnused()
	s := &t.step
	listFrom, patchFrom := s.base, baseline{snapshot: s.patchBase, originals: s.originals}
	if r.Collect.Since == "start" {
		listFrom = &changes.Snapshot{}
		patchFrom = baseline{snapshot: listFrom, overImage: true}
	}
	if err := t.syncSession(); err != nil {
		return Changes{}, err
	}
	written := t.config.Writes.Read()
	now, err := t.scan(ctx, changes.ScanOptions{Scope: s.view.scanned, Final: !t.config.Persistent})
	if err != nil {
		return Changes{}, err
	}
	found, err := t.collect(ctx, &r, s.view, listFrom, patchFrom, now)
	_ = s.originals.close() // Its file has no name.
	if *s = (stepState{view: s.view, collected: written}); !t.config.Persistent {
		return found, err
	}
	if s.base, s.scope, s.pending = now, s.view.scanned, !t.config.Idle(); s.pending && r.Patch != "" {
		err = cmp.Or(err, t.keepStepOriginals(ctx, r))
	}
	return found, err
}

// CollectUnwritten stands for Collect if nothing was written since the last one. It walks nothing, so it may be called
// while things run. If that will not do, it returns false.
func (t *Tracker) CollectUnwritten(ctx context.Context, r Request) (none Changes, done bool, err error) {
	s := &t.step
	if !t.config.Persistent || s.base == nil || s.originals != nil || r.Patch != "" || r.Collect.Since == "start" {
		return Changes{}, false, nil
	}
	// In this order, or a process could write and end between the two, and leave a change that is not pending.
	idle := t.config.Idle()
	if !t.config.Writes.Unwritten(s.collected) {
		return Changes{}, false, nil
	}
	s.pending = !idle
	none, err = t.collect(ctx, &r, s.view, s.base, baseline{}, s.base)
	return none, true, err
}

// BeginExempt starts a stretch in which nothing that is written is a change, such as a setup command.
func (t *Tracker) BeginExempt(ctx context.Context) (err error) {
	if t.step.pending {
		t.step.beforeExempt, err = t.scan(ctx, changes.ScanOptions{Scope: t.step.scope})
	}
	return err
}

// EndExempt ends that stretch.
func (t *Tracker) EndExempt(ctx context.Context) error {
	defer t.closeUnused()
	s := &t.step
	before := s.beforeExempt
	if s.beforeExempt = nil; before == nil && (!t.config.Persistent || t.config.Idle()) {
		s.base, s.pending = nil, false
		return nil
	}
	err := t.rebaseStep(ctx, before, s.scope)
	s.pending = s.base != nil
	return err
}

// ExemptIfIdle makes all that is written until the next MarkStep no change, unless another process may write meanwhile.
func (t *Tracker) ExemptIfIdle() {
	if !t.step.pending {
		t.step.base = nil
	}
}
