package workspace

import (
	"errors"
	"flag"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// These are defaults: a longer search is go test -run Property -rapid.checks 1000 -rapid.seed N.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "15", "rapid.steps": "20", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// model is a workspace as a map from ID to content, beside the real one.
type model struct {
	w      *Workspace
	stored map[string]string
	// seen holds every content that was ever stored, for later ones to be made from.
	seen []string
}

func (m *model) drawSeen(t *rapid.T) string {
	return m.seen[len(m.seen)-1-rapid.IntRange(0, len(m.seen)-1).Draw(t, "age")]
}

func (m *model) drawContent(t *rapid.T) string {
	from := m.drawSeen(t)
	more := noise(rapid.ByteMax(2).Draw(t, "seed"), rapid.IntRange(1, 3*block).Draw(t, "more"))
	switch rapid.SampledFrom([]string{"grow", "grow", "grow", "same", "cut", "edit"}).Draw(t, "how") {
	case "grow":
		return from + more
	case "cut":
		return from[:max(1, len(from)-len(more))]
	case "edit":
		return from[:len(from)/2] + "!" + from[len(from)/2+1:] + more
	}
	return from
}

func (m *model) store(t *rapid.T) {
	b, err := m.w.Begin()
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	count := rapid.IntRange(1, 3).Draw(t, "files")
	for range count {
		content := m.drawContent(t)
		add(b, entryFor(content), content)
		m.stored[entryFor(content).ID], m.seen = content, append(m.seen, content)
	}
	b.Commit()
	for _, content := range m.seen[len(m.seen)-count:] {
		if err := b.Err(entryFor(content)); err != nil {
			t.Fatal(err)
		}
	}
}

func (m *model) remove(t *rapid.T) {
	id := entryFor(m.drawSeen(t)).ID
	_, there := m.stored[id]
	if err := m.w.Remove(id); there && err != nil || !there && !errors.Is(err, ErrNotFound) {
		t.Fatalf("removing a file gave %v, and it was there: %v", err, there)
	}
	delete(m.stored, id)
}

func (m *model) prune(t *rapid.T) {
	limit := onDisk(m.w) - rapid.Int64Range(0, onDisk(m.w)).Draw(t, "to free")
	removed, err := m.w.Prune(time.Time{}, limit)
	if err != nil || onDisk(m.w) > limit {
		t.Fatalf("pruning to %d left %d: %v", limit, onDisk(m.w), err)
	}
	for _, e := range removed {
		delete(m.stored, e.ID)
	}
}

func (m *model) check(t *rapid.T) {
	listed, err := m.w.List()
	if err != nil || len(listed) != len(m.stored) {
		t.Fatalf("%d files are listed, want %d: %v", len(listed), len(m.stored), err)
	}
	var apart int64
	for _, e := range listed {
		got, err := read(t, m.w, e.ID)
		if err != nil || got != m.stored[e.ID] || e.Size != int64(len(got)) {
			t.Fatalf("%+v came back with %d bytes, want %d: %v", e, len(got), len(m.stored[e.ID]), err)
		}
		apart += charge(e.Size) + recordCharge
	}
	taken := onDisk(m.w)
	if used, err := m.w.Used(); err != nil || used != taken || taken > apart {
		t.Fatalf("%d bytes are used (%v) and %d on disk, for files that take %d apart", used, err, taken, apart)
	}
	// No bytes are kept that no version ends with.
	grown, _ := m.w.entriesIn(grownDir)
	for _, file := range grown {
		content, err := os.ReadFile(m.w.path(grownDir, file.ID))
		if err != nil || !slices.Contains(slices.Collect(maps.Values(m.stored)), string(content)) {
			t.Fatalf("a grown file of %d bytes is no stored version: %v", len(content), err)
		}
	}
}

func TestPropertyAWorkspaceIsAMapFromIDToContent(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		m := &model{w: open(t, t.TempDir(), "a"), stored: map[string]string{}, seen: []string{noise(0, shareFrom-1)}}
		r.Repeat(map[string]func(*rapid.T){"store": m.store, "store more": m.store, "remove": m.remove, "prune": m.prune, "": m.check})
	})
}
