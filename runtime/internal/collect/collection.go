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
	result  *job.Result
	// scanner is nil without --clamd.
	scanner *clamd.Client

	view   view
	before baseline
	after  *changes.Snapshot
	finish func()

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

func newCollection(t *Tracker, r *Request, result *job.Result) (c *collection, err error) {
	c = &collection{Request: r, tracker: t, result: result, finish: func() {}, inlineRoom: int64(r.Collect.MaxInline)}
	if r.Clamd != "" {
		c.scanner, err = clamd.New(r.Clamd)
	}
	return c, err
}

func (c *collection) run(ctx context.Context) error {
	defer c.finish()
	if c.before.snapshot != c.after {
		if err := c.tracker.sync(); err != nil {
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

func (c *collection) diff(ctx context.Context, scope *changes.Scope, visit func(changes.Change) error) error {
	return c.tracker.overlay.Diff(ctx, c.before.snapshot, c.after, scope, visit)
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
