package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func open(t *testing.T, home, name string) *Workspace {
	t.Helper()
	w, err := Open(home, name)
	check(t, err)
	return w
}

func entryFor(content string) Entry {
	return Entry{ID: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Size: int64(len(content)), Name: "two words.txt", MIME: "text/plain"}
}

func add(b *Batch, e Entry, content string) {
	b.Add(e, func(file *os.File) error {
		_, err := file.WriteString(content)
		return err
	})
}

func storeAs(w *Workspace, e Entry, content string) error {
	b, err := w.Begin()
	if err != nil {
		return err
	}
	defer b.Close()
	add(b, e, content)
	b.Commit()
	return b.Err(e)
}

func store(w *Workspace, content string) error { return storeAs(w, entryFor(content), content) }

func read(t interface{ Context() context.Context }, w *Workspace, ref string) (string, error) {
	file, err := w.Read(t.Context(), ref)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

func wantUsed(t *testing.T, w *Workspace, want int64) {
	t.Helper()
	if used, err := w.Used(); err != nil || used != want {
		t.Fatalf("%d bytes are used (%v), want %d", used, err, want)
	}
}

func TestAReferenceWorksOnlyInItsWorkspace(t *testing.T) {
	home, e := t.TempDir(), entryFor("hello")
	check(t, store(open(t, home, "a"), "hello"))
	for _, ref := range []string{e.Ref(), e.ID, " workspace://" + strings.ToUpper(e.ID) + "\r\n"} {
		if got, err := read(t, open(t, home, "a"), ref); got != "hello" {
			t.Errorf("%q gave %q, %v", ref, got, err)
		}
	}
	if _, err := read(t, open(t, home, "b"), e.Ref()); !errors.Is(err, ErrNotFound) {
		t.Errorf("another workspace gave %v", err)
	}
	for _, ref := range []string{"", e.ID[:12], "workspace://../../a/objects/" + e.ID, "../../a/objects/" + e.ID[16:]} {
		if _, err := read(t, open(t, home, "b"), ref); !errors.Is(err, ErrBadRef) {
			t.Errorf("%q gave %v", ref, err)
		}
	}
	for _, name := range []string{"", "..", "b/../a", stagesDir} {
		_, err := Open(home, name)
		wantError(t, err, "no name for a workspace")
	}
}

func TestALargeBatchStoresAllThatFits(t *testing.T) {
	const fitting = 2*commitAheadFrom + 5
	w := open(t, t.TempDir(), "a")
	check(t, w.SetQuota(fitting*4096))
	b, err := w.Begin()
	check(t, err)
	defer b.Close()
	for i := range fitting + 1 {
		add(b, entryFor(fmt.Sprint(i)), fmt.Sprint(i))
		add(b, entryFor("0"), "0")
	}
	b.Commit()
	for i := range fitting {
		e := entryFor(fmt.Sprint(i))
		check(t, b.Err(e))
		_, err := read(t, w, e.ID)
		check(t, err)
	}
	wantError(t, b.Err(entryFor(fmt.Sprint(fitting))), "quota")
	wantUsed(t, w, fitting*4096)
}

func TestNothingIsStoredAfterASyncHasFailed(t *testing.T) {
	b, err := open(t, t.TempDir(), "a").Begin()
	check(t, err)
	defer b.Close()
	add(b, entryFor("first"), "first")
	check(t, os.Remove(filepath.Join(b.stage.Name(), entryFor("first").ID)))
	b.Commit()
	add(b, entryFor("second"), "second")
	b.Commit()
	wantError(t, b.Err(entryFor("second")), "no such file")
}

func TestDamageIsFoundAndStoringAgainMendsIt(t *testing.T) {
	w, e := open(t, t.TempDir(), "a"), entryFor("hello")
	check(t, store(w, "hello"))
	check(t, os.WriteFile(w.path(e.place()), []byte("jello"), 0o600))
	_, err := read(t, w, e.ID)
	wantError(t, err, "damaged")
	check(t, store(w, "hello"))
	_, err = read(t, w, e.ID)
	check(t, err)
	wantUsed(t, w, 4096)
}

func TestQuarantineNeedsItsOwnCall(t *testing.T) {
	w, e := open(t, t.TempDir(), "a"), entryFor("odd")
	e.Quarantined = true
	check(t, storeAs(w, e, "odd"))
	_, err := read(t, w, e.Ref())
	wantError(t, err, "--quarantine")
	file, err := w.ReadQuarantined(t.Context(), e.ID)
	check(t, err)
	check(t, file.Close())
	check(t, w.Remove(e.ID))
	wantError(t, w.Remove(e.ID), "no such file")
	wantUsed(t, w, 0)
}

func TestParallelWritersKeepToTheQuota(t *testing.T) {
	const fit = 5
	home := t.TempDir()
	check(t, open(t, home, "a").SetQuota(fit*4096))
	// Every batch begins while the workspace is empty.
	var group sync.WaitGroup
	batches, outcomes := make([]*Batch, 3*fit), make([]error, 3*fit)
	for i := range batches {
		var err error
		batches[i], err = open(t, home, "a").Begin()
		check(t, err)
	}
	for i, b := range batches {
		group.Go(func() {
			defer b.Close()
			add(b, entryFor(fmt.Sprint(i)), fmt.Sprint(i))
			b.Commit()
			outcomes[i] = b.Err(entryFor(fmt.Sprint(i)))
		})
	}
	group.Wait()
	w, stored := open(t, home, "a"), 0
	for i, outcome := range outcomes {
		if outcome != nil {
			wantError(t, outcome, "at its quota")
			continue
		}
		stored++
		check(t, store(w, fmt.Sprint(i))) // What is there takes no more room.
	}
	if stored != fit {
		t.Errorf("%d files were stored, want %d", stored, fit)
	}
	wantUsed(t, w, fit*4096)
}

func TestPruneByAgeAndBySize(t *testing.T) {
	w, now := open(t, t.TempDir(), "a"), time.Now()
	for i, content := range []string{"oldest", "renewed", "old", "new", "newest"} {
		check(t, store(w, content))
		stored := now.Add(time.Duration(i-5) * time.Hour)
		check(t, os.Chtimes(w.path(entryFor(content).place()), stored, stored))
	}
	check(t, store(w, "renewed"))
	for _, c := range []struct {
		before time.Time
		size   int64
		want   []string
	}{{now.Add(-150 * time.Minute), math.MaxInt64, []string{"oldest", "old"}}, {time.Time{}, 2 * 4096, []string{"new"}}} {
		removed, err := w.Prune(c.before, c.size)
		check(t, err)
		if len(removed) != len(c.want) || removed[len(removed)-1].ID != entryFor(c.want[len(c.want)-1]).ID {
			t.Fatalf("removed %v, want %v", removed, c.want)
		}
	}
	left, err := w.List()
	check(t, err)
	if len(left) != 2 || left[1].ID != entryFor("renewed").ID {
		t.Errorf("left: %v", left)
	}
	wantUsed(t, w, 2*4096)
}

func TestWhatADeadWriterLeftIsClearedAndCounted(t *testing.T) {
	home := t.TempDir()
	w := open(t, home, "a")
	check(t, store(w, "whole"))
	dead, err := w.Begin()
	check(t, err)
	live, err := w.Begin()
	check(t, err)
	add(dead, entryFor("lost"), "lo")
	add(live, entryFor("late"), "late")
	check(t, dead.stage.Close())
	check(t, os.WriteFile(w.path(ledgerFile), []byte(strings.Repeat(" ", ledgerWidth)), 0o600))

	Sweep(home)
	live.Commit()
	check(t, live.Err(entryFor("late")))
	live.Close()
	if left, _ := filepath.Glob(filepath.Join(rootOf(home), stagesDir, "*")); left != nil {
		t.Errorf("left: %v", left)
	}
	if _, err := read(t, w, entryFor("lost").ID); !errors.Is(err, ErrNotFound) {
		t.Errorf("an unfinished file gave %v", err)
	}
	wantUsed(t, w, 2*4096)
}

func TestANewerFormatIsLeftAlone(t *testing.T) {
	home := t.TempDir()
	w := open(t, home, "a")
	check(t, store(w, "x"))
	check(t, os.WriteFile(w.path(settingsFile), []byte(`{"version": 3}`), 0o600))
	_, err := Open(home, "a")
	wantError(t, err, "upgrade hutch")
}

func TestALedgerFromBeforeARebootIsNotBelieved(t *testing.T) {
	w := open(t, t.TempDir(), "a")
	check(t, store(w, "whole"))
	for ledger, wanted := range map[string]int64{bootID(): 7, strings.Repeat("0", len(bootID())): charge(1), "": charge(1)} {
		check(t, os.WriteFile(w.path(ledgerFile), []byte(strings.Repeat(" ", ledgerWidth-1)+"7"+ledger), 0o600))
		if used, err := w.Used(); err != nil || used != wanted {
			t.Errorf("with the boot %q: got %d and %v, want %d", ledger, used, err, wanted)
		}
	}
}
