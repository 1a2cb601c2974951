package changes

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/upperdir"
)

// The integration tests compare with a real overlay. These cover what is hard to reach there, on a plain folder.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	Overlay
	t *testing.T
}

func newFixture(t *testing.T) *fixture {
	upper, err := os.Open(t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, upper.Close()) })
	return &fixture{Overlay{Upper: upper, SpillDir: t.TempDir(), MaxPathBytes: 1000, MaxNameBytes: 1 << 20}, t}
}

func (f *fixture) write(name, content string) {
	path := filepath.Join(f.Upper.Name(), name)
	check(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(f.t, os.WriteFile(path, []byte(content), 0o644))
}

func (f *fixture) scan(previous *Snapshot) *Snapshot {
	snapshot, err := f.Scan(f.t.Context(), previous, ScanOptions{})
	check(f.t, err)
	return snapshot
}

func (f *fixture) wantChanges(before *Snapshot, want ...string) {
	f.t.Helper()
	var got []string
	check(f.t, f.Diff(f.t.Context(), before, f.scan(before), nil, func(c Change) error {
		got = append(got, string(c.Path)+map[bool]string{true: "?"}[c.Unexamined])
		return nil
	}))
	if !slices.Equal(got, want) {
		f.t.Errorf("changes: %.300q, want %.300q", got, want)
	}
}

func TestALargeSnapshotIsSavedAndChecked(t *testing.T) {
	f := newFixture(t)
	name := func(i int) string { return fmt.Sprintf("/%d/%0200d", i%2, i) }
	for i := range 1500 {
		f.write(name(i), "old")
	}
	snapshot := f.scan(&Snapshot{})
	if snapshot.file == nil {
		t.Fatal("the snapshot is still in memory")
	}
	var saved bytes.Buffer
	check(t, snapshot.Save(&saved))
	load := func(data []byte) (*Snapshot, error) {
		path := filepath.Join(t.TempDir(), "saved")
		check(t, os.WriteFile(path, data, 0o600))
		return Load(path)
	}
	loaded, err := load(saved.Bytes())
	check(t, err)
	f.wantChanges(loaded)
	f.write(name(1499), "new")
	f.wantChanges(loaded, name(1499))

	flipped := func(at int, bit byte) []byte {
		data := bytes.Clone(saved.Bytes())
		data[at] ^= bit
		return data
	}
	for _, data := range [][]byte{nil, saved.Bytes()[:saved.Len()/2], flipped(5000, 1)} {
		if _, err := load(data); !errors.Is(err, errDamaged) {
			t.Errorf("a damaged snapshot gave %v", err)
		}
	}
	if _, err := load(flipped(len(savedMark), 2)); !errors.Is(err, errNewerFormat) {
		t.Errorf("a later version gave %v", err)
	}
}

func TestTooManyNamesAreFlaggedEachTime(t *testing.T) {
	f := newFixture(t)
	f.MaxNameBytes = 1000
	for i := range 100 {
		f.write(fmt.Sprint("crowd/", i), "")
	}
	before := f.scan(&Snapshot{})
	f.wantChanges(before, "/crowd?")
	f.write("other", "")
	f.wantChanges(before, "/crowd?", "/other")
	f.MaxNameBytes = 10
	f.wantChanges(before, "/?")
}

func TestAHoleEqualsZerosButMovedDataDiffers(t *testing.T) {
	f := newFixture(t)
	zeros := string(make([]byte, 1<<20))
	f.write("holes", "x"+zeros)
	f.write("moved", "x"+zeros+zeros)
	before := f.scan(&Snapshot{})
	f.write("holes", "x")
	check(t, os.Truncate(filepath.Join(f.Upper.Name(), "holes"), int64(1+len(zeros))))
	f.write("moved", zeros+"x"+zeros)
	f.wantChanges(before, "/moved")
}

// What is written between before and after is no change. All else that was written since base is.
func TestRebaseHidesExactlyOneStretch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 150 {
		f, written := newFixture(t), 0
		writeSome := func() map[string]bool {
			names := map[string]bool{}
			for range random.IntN(4) {
				name := strings.Repeat(fmt.Sprintf("/d%d", random.IntN(2)), random.IntN(3)) + fmt.Sprintf("/f%d", random.IntN(3))
				written++
				f.write(name, fmt.Sprint(round, written))
				names[name] = true
			}
			return names
		}
		writeSome()
		base := f.scan(&Snapshot{})
		changed := writeSome()
		before := f.scan(base)
		hidden := writeSome()
		rebased, err := f.Rebase(base, before, f.scan(before), nil)
		check(t, err)
		maps.DeleteFunc(changed, func(name string, _ bool) bool { return hidden[name] })
		maps.Copy(changed, writeSome())
		f.wantChanges(rebased, slices.Sorted(maps.Keys(changed))...)
	}
}

// A scan that trusts an earlier one, in parallel and folder by folder, must record what one from nothing does.
func TestAScanFindsWhatOneFromNothingDoes(t *testing.T) {
	f, random := newFixture(t), rand.New(rand.NewPCG(3, 4))
	if upperdir.SettledBefore(int(f.Upper.Fd())) == 0 {
		t.Skip("no scan trusts an earlier one on the file system of TMPDIR")
	}
	folder := func() string {
		return filepath.Join(f.Upper.Name(), strings.Repeat(fmt.Sprintf("/d%d", random.IntN(4)), 1+random.IntN(3)))
	}
	file := func() string { return fmt.Sprintf("%s/%040d", folder(), random.IntN(80)) }
	for range 1500 {
		f.write(strings.TrimPrefix(file(), f.Upper.Name()), "0000")
	}
	edits := []func() error{
		func() error { return os.WriteFile(file(), fmt.Appendf(nil, "%04d", random.IntN(1e4)), 0o644) },
		func() error { return os.Remove(file()) },
		func() error { return os.Rename(file(), file()) },
		func() error { return os.Link(file(), file()) },
		func() error { return os.Symlink("nowhere/near", file()) },
		func() error { return os.Chmod(file(), 0o600) },
		func() error { return unix.Renameat2(0, file(), 0, file(), unix.RENAME_EXCHANGE) },
		func() error { return unix.Renameat2(0, folder(), 0, folder(), unix.RENAME_EXCHANGE) },
	}
	entries := func(s *Snapshot) (all []string) {
		for c := s.cursor(); c.current != nil; c.advance() {
			e := c.current.entry()
			all = append(all, fmt.Sprint(c.current.depth(), string(c.current.name()), e.Version))
		}
		return all
	}
	previous, trusted := &Snapshot{}, false
	for round := range 60 {
		for range random.IntN(4) {
			_ = edits[random.IntN(len(edits))]() // Some name what is not there.
		}
		time.Sleep(time.Duration(random.IntN(2)) * 11 * time.Millisecond) // A tick of the clock lets them settle.
		trusted = trusted || len(previous.listings) > 0 && slices.Contains(f.confirm(t.Context(), previous, nil), true)
		options := ScanOptions{Scope: &Scope{Roots: []string{"/"}, Exclude: []string{fmt.Sprint("d", round/8), fmt.Sprint("*", round/5)}}}
		fresh, err := f.Scan(t.Context(), &Snapshot{}, options)
		check(t, err)
		previous, err = f.Scan(t.Context(), previous, options)
		check(t, err)
		if !slices.Equal(entries(previous), entries(fresh)) {
			t.Fatalf("round %d: the scans differ", round)
		}
	}
	if !trusted {
		t.Error("no scan trusted an earlier one")
	}
}

// The second name comes in the tick of the first as a rule, and the folder's ctime may then stay as it was.
func TestAFolderThatJustChangedIsListedAgain(t *testing.T) {
	f := newFixture(t)
	f.write("folder/first", "")
	var stat unix.Stat_t
	check(t, unix.Stat(filepath.Join(f.Upper.Name(), "folder"), &stat))
	snapshot := f.scan(&Snapshot{})
	if settled := upperdir.SettledBefore(int(f.Upper.Fd())); stat.Ctim.Nano() >= settled && len(snapshot.listings) > 0 {
		t.Error("a listing is trusted within the tick of its ctime")
	}
	f.write("folder/second", "")
	f.wantChanges(snapshot, "/folder/second")
}
