package collect

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/hutch/hutch/rootfs/changes"
	"github.com/hutch/hutch/runtime/internal/clamd"
	"github.com/hutch/hutch/runtime/job"
)

// collection is one call of Collect.
type collection struct {
	*Request
	tracker *Tracker
	result  Changes
	// scanner is nil without --clamd.
	scanner *clamd.Client

	view    view
	overlay changes.Overlay
	// The list starts from listFrom, and a patch from before.
	listFrom, after *changes.Snapshot
	before          baseline

	items []*item
	// inlineRoom is what is left of collect.max_inline.
	inlineRoom int64
	// buffer holds the start of the file that was read last.
	buffer []byte
}

// item is one entry of the Result on its way there.
type item struct {
	job.File
	// path is exact, where File.Path is valid UTF-8.
	path  string
	after *changes.Version
	// text is known once the file is read.
	text bool
	// released is true for a file whose content may leave the sandbox.
	released bool
}

func (t *Tracker) collect(ctx context.Context, r *Request, v view, listFrom *changes.Snapshot, patchFrom baseline, now *changes.Snapshot) (_ Changes, err error) {
	c := &collection{Request: r, tracker: t, view: v, listFrom: listFrom, before: patchFrom, after: now, inlineRoom: int64(r.Collect.MaxInline)}
	if c.overlay = t.overlay; patchFrom.overImage {
		c.overlay.NewLowers = t.config.Restored
	}
	if r.Clamd != "" {
		if c.scanner, err = clamd.New(r.Clamd); err != nil {
			return Changes{}, err
		}
	}
	err = c.run(ctx)
	return c.result, err
}

func (c *collection) run(ctx context.Context) error {
	// A session's files are synced before their scan.
	if c.listFrom != c.after && !c.tracker.config.Persistent {
		if err := c.tracker.config.Sync(); err != nil {
			return err
		}
	}
	if err := c.list(ctx); err != nil {
		return err
	}
	slices.SortFunc(c.items, func(a, b *item) int { return cmp.Compare(a.path, b.path) })
	if err := c.release(ctx); err != nil {
		return err
	}
	c.result.Files = make([]job.File, len(c.items))
	for i, it := range c.items {
		c.result.Files[i] = it.File
	}
	// Each is tried, whatever became of the other.
	return cmp.Or(c.writeOut(ctx), c.writePatch(ctx))
}

// withFile calls use with a regular file of the sandbox.
func (c *collection) withFile(path string, version *changes.Version, use func(*os.File) error) error {
	file, err := c.tracker.overlay.Open(path, version)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

// tally gathers the files that share a problem, so that it makes one warning.
type tally struct {
	count int
	path  string
	why   any
}

func (t *tally) add(path string, why any) {
	if t.count++; t.count == 1 {
		t.path, t.why = path, why
	}
}

// describe returns, for example: "a" and 2 more were not stored: why.
func (t *tally) describe(what string) string {
	if t.count == 1 {
		return fmt.Sprintf("%.200q was %s: %v", t.path, what, t.why)
	}
	return fmt.Sprintf("%.200q and %d more were %s: %v", t.path, t.count-1, what, t.why)
}

func (c *collection) warn(t *tally, what string) {
	if t.count > 0 {
		c.result.Warnings = append(c.result.Warnings, t.describe(what))
	}
}
