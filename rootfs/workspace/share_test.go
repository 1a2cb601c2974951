package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const block = 4096

// noise returns content that cannot be compressed. With one seed, the shorter is the start of the longer.
func noise(seed byte, size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return string(content)
}

// storeLog stores versions of a log that have so many blocks, and returns them.
func storeLog(t *testing.T, w *Workspace, blocks ...int) (versions []string) {
	t.Helper()
	for _, n := range blocks {
		versions = append(versions, noise(0, n*block))
		check(t, store(w, versions[len(versions)-1]))
	}
	return versions
}

func wantWhole(t *testing.T, w *Workspace, contents ...string) {
	t.Helper()
	for _, content := range contents {
		if got, err := read(t, w, entryFor(content).ID); err != nil || got != content {
			t.Fatalf("a file of %d bytes came back with %d: %v", len(content), len(got), err)
		}
	}
}

// onDisk adds up the blocks of the files that hold content, whatever the ledger says.
func onDisk(w *Workspace) (total int64) {
	paths, _ := filepath.Glob(w.path("*", "*"))
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil {
			total += charge(info.Size())
		}
	}
	return total
}

// wantBlocks looks at the disk first, since asking the ledger may clear it up.
func wantBlocks(t *testing.T, w *Workspace, blocks int64) {
	t.Helper()
	if got := onDisk(w); got != blocks*block {
		t.Fatalf("%d blocks are on disk, want %d", got/block, blocks)
	}
	wantUsed(t, w, blocks*block)
}

func grownPath(t *testing.T, w *Workspace, content string) string {
	t.Helper()
	p, err := w.readPrefix(entryFor(content).ID)
	check(t, err)
	return w.path(grownDir, p.grown)
}

func TestAGrowingLogTakesLittleMoreThanItsSize(t *testing.T) {
	home, log := t.TempDir(), noise(0, 2_000_000)
	var versions []string
	for size := 50_000; size <= len(log); size += 50_000 {
		versions = append(versions, log[:size])
		// Twice, as when a session's changes are listed after each step.
		check(t, errors.Join(store(open(t, home, "a"), log[:size]), store(open(t, home, "a"), log[:size])))
	}
	wantWhole(t, open(t, home, "a"), versions...)
	var taken int64
	check(t, filepath.Walk(home, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			taken += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return err
	}))
	if taken > 3*int64(len(log))/2 {
		t.Errorf("a log of %d bytes takes %d", len(log), taken)
	}
}

func TestLogsThatPartWaysEachShareTheirOwnVersions(t *testing.T) {
	w := open(t, t.TempDir(), "a")
	versions := storeLog(t, w, 10)
	for step := 1; step <= 5; step++ {
		for fork := range byte(3) {
			versions = append(versions, versions[0]+noise(1+fork, step*block))
			check(t, store(w, versions[len(versions)-1]))
		}
	}
	wantWhole(t, w, versions...)
	wantBlocks(t, w, 3*15+16)
}

func TestAFileThatAlsoChangedInTheMiddleSharesNothing(t *testing.T) {
	w := open(t, t.TempDir(), "a")
	versions := storeLog(t, w, 30, 40)
	changed := []byte(noise(0, 50*block))
	changed[20*block]++
	check(t, store(w, string(changed)))
	wantWhole(t, w, append(versions, string(changed))...)
	wantBlocks(t, w, 40+2+50)
}

func TestAWrongSizeDoesNotCutAVersion(t *testing.T) {
	w, next := open(t, t.TempDir(), "a"), noise(0, 30*block)
	storeLog(t, w, 10)
	e := entryFor(next)
	e.Size -= block
	check(t, storeAs(w, e, next))
	wantWhole(t, w, next)
}

func TestRemovingAVersionFreesWhatOnlyItNeeded(t *testing.T) {
	w := open(t, t.TempDir(), "a")
	versions := storeLog(t, w, 10, 20, 30, 40)
	for _, c := range []struct {
		index  int
		blocks int64
	}{{2, 40 + 3}, {2, 20 + 2}, {0, 20 + 1}, {0, 0}} {
		id := entryFor(versions[c.index]).ID
		check(t, w.Remove(id))
		if _, err := read(t, w, id); !errors.Is(err, ErrNotFound) {
			t.Errorf("a removed version gave %v", err)
		}
		versions = slices.Delete(versions, c.index, c.index+1)
		wantWhole(t, w, versions...)
		wantBlocks(t, w, c.blocks)
	}
}

func TestPruneCountsSharedBytesOnce(t *testing.T) {
	w := open(t, t.TempDir(), "a")
	versions := storeLog(t, w, 10, 20, 30)
	long := time.Now().Add(-time.Hour)
	check(t, os.Chtimes(w.path(prefixesDir, entryFor(versions[2]).ID), long, long))
	for _, c := range []struct{ limit, removed, left int64 }{{33, 0, 33}, {22, 1, 22}, {21, 1, 21}, {20, 1, 0}} {
		removed, err := w.Prune(time.Time{}, c.limit*block)
		if err != nil || int64(len(removed)) != c.removed {
			t.Fatalf("pruning to %d blocks removed %v: %v", c.limit, removed, err)
		}
		wantBlocks(t, w, c.left)
	}
	if _, err := os.Lstat(w.path(recentFile)); err == nil {
		t.Error("an empty workspace keeps its table of recent files")
	}
}

func TestTheQuotaHoldsForVersions(t *testing.T) {
	w := open(t, t.TempDir(), "a")
	versions := storeLog(t, w, 10, 20)
	check(t, w.SetQuota(60*block))
	late, err := w.Begin()
	check(t, err)
	defer late.Close()
	next := noise(0, 30*block)
	add(late, entryFor(next), next)
	check(t, store(w, noise(1, 28*block)))
	late.Commit()
	wantError(t, late.Err(entryFor(next)), "at its quota")
	check(t, w.SetQuota(block))
	check(t, store(w, versions[0])) // What is there takes no more room.
	wantBlocks(t, w, 22+28)
}

func TestDamageToAVersionIsFoundAndStoringAgainMendsIt(t *testing.T) {
	for name, damage := range map[string]func(grown, record string) error{
		"changed": func(grown, _ string) error { return os.WriteFile(grown, []byte(noise(1, 20*block)), 0o600) },
		"cut":     func(grown, _ string) error { return os.Truncate(grown, 15*block) },
		"deleted": func(grown, _ string) error { return os.Remove(grown) },
		"record":  func(_, record string) error { return os.WriteFile(record, []byte("../usage 20\n"), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			w := open(t, t.TempDir(), "a")
			last := storeLog(t, w, 10, 20)[1]
			check(t, damage(grownPath(t, w, last), w.path(prefixesDir, entryFor(last).ID)))
			_, err := read(t, w, entryFor(last).ID)
			wantError(t, err, "damaged")
			check(t, store(w, last))
			wantWhole(t, w, last)
			if w.charged(entryFor(last)) > 0 && w.isPrefix(entryFor(last).ID) {
				t.Error("the damaged prefix is still there")
			}
		})
	}
}

func TestADamagedTableOfRecentFilesCostsOnlyRoom(t *testing.T) {
	w := open(t, t.TempDir(), "a")
	versions := storeLog(t, w, 10, 20)
	check(t, os.WriteFile(w.path(recentFile), []byte(noise(1, recentRows*block)), 0o600))
	wantWhole(t, w, append(versions, storeLog(t, w, 30, 40)...)...)
	wantBlocks(t, w, 22+42)
}

func TestQuarantineSharesNothing(t *testing.T) {
	w := open(t, t.TempDir(), "a")
	first, unscanned := storeLog(t, w, 10, 20)[0], noise(0, 30*block)
	e := entryFor(unscanned)
	e.Quarantined = true
	check(t, storeAs(w, e, unscanned))
	_, err := read(t, w, e.ID)
	wantError(t, err, "is in quarantine")
	_, err = w.ReadQuarantined(t.Context(), entryFor(first).ID)
	wantError(t, err, "leave out --quarantine")
	wantBlocks(t, w, 22+30)
}

func TestTheReleasedFormatGainsPrefixesAndKeepsItsVersion(t *testing.T) {
	home, old := t.TempDir(), noise(0, 10*block)
	dir, e := filepath.Join(rootOf(home), "a"), entryFor(old)
	check(t, errors.Join(os.MkdirAll(dir+"/objects", 0o700), os.Mkdir(dir+"/quarantine", 0o700)))
	for name, content := range map[string]string{
		"workspace.json": `{"version":1,"quota_bytes":3145728}`, "usage": fmt.Sprintf("%20d", len(old)), "objects/" + e.ID: old,
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	wantSettings := func(want settings) {
		t.Helper()
		if got := open(t, home, "a").settings; got != want {
			t.Fatalf("the settings are %+v, want %+v", got, want)
		}
	}
	w, stale := open(t, home, "a"), open(t, home, "a")
	versions := append(storeLog(t, w, 20), old)
	wantSettings(settings{1, 3 << 20, 0})
	long := time.Now().Add(-time.Hour)
	check(t, os.Chtimes(w.path(entryFor(versions[0]).place()), long, long))
	before, err := w.List()
	check(t, err)

	check(t, open(t, home, "a").SetQuota(4<<20))
	wantWhole(t, stale, append(versions, storeLog(t, w, 30)...)...)
	wantSettings(settings{1, 4 << 20, 1})
	wantBlocks(t, w, 10+32)
	if after, err := w.List(); err != nil || len(after) != 3 || !slices.Equal(after[:2], before) {
		t.Errorf("the list was %v, and is %v: %v", before, after, err)
	}
	check(t, stale.SetQuota(5<<20))
	wantSettings(settings{1, 5 << 20, 1})
	check(t, os.Remove(w.path(settingsFile)))
	check(t, store(open(t, home, "a"), "x"))
	wantSettings(settings{Version: 1, Prefixes: 1})
}

func TestASweepClearsAChangeThatStoppedHalfWay(t *testing.T) {
	first, second := noise(0, 10*block), noise(0, 20*block)
	whole := func(w *Workspace) error { return os.WriteFile(w.path(entryFor(first).place()), []byte(first), 0o600) }
	unrecord := func(w *Workspace, content string) error { return os.Remove(w.path(prefixesDir, entryFor(content).ID)) }
	for name, c := range map[string]struct {
		undo   func(*Workspace) error
		left   []string
		blocks int64
	}{
		"no record yet": {
			func(w *Workspace) error { return errors.Join(whole(w), unrecord(w, first), unrecord(w, second)) }, []string{first}, 10,
		},
		"still whole too": {whole, []string{first, second}, 10 + 21},
		"not yet trimmed": {func(w *Workspace) error { return unrecord(w, second) }, []string{first}, 11},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			w := open(t, home, "a")
			storeLog(t, w, 10, 20)
			dead, err := newStage(rootOf(home))
			check(t, errors.Join(err, dead.Close(), c.undo(w), os.WriteFile(w.path(ledgerFile), []byte(strings.Repeat(" ", ledgerWidth)), 0o600)))
			wantWhole(t, w, c.left...)
			if listed, err := w.List(); err != nil || len(listed) != len(c.left) {
				t.Errorf("listed: %v, %v", listed, err)
			}
			Sweep(home)
			wantBlocks(t, w, c.blocks)
			wantWhole(t, w, c.left...)
		})
	}
}

func TestVersionsStayWholeWhileOthersComeAndGo(t *testing.T) {
	home := t.TempDir()
	kept := storeLog(t, open(t, home, "a"), 10)[0]
	var group sync.WaitGroup
	for writer := range 4 {
		w := open(t, home, "a")
		group.Go(func() {
			for step := range 15 {
				own := noise(0, (11+step)*block+writer)
				err := store(w, own)
				for _, content := range []string{kept, own} {
					_, readErr := read(t, w, entryFor(content).ID)
					err = errors.Join(err, readErr)
				}
				if step%3 == 0 {
					err = errors.Join(err, w.Remove(entryFor(own).ID))
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	w := open(t, home, "a")
	wantUsed(t, w, onDisk(w))
	removed, err := w.Prune(time.Now().Add(time.Hour), math.MaxInt64)
	if err != nil || len(removed) != 1+4*10 {
		t.Errorf("%d files were there: %v", len(removed), err)
	}
	wantBlocks(t, w, 0)
}
