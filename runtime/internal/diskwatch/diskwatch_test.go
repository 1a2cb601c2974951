package diskwatch

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The integration tests run the watch as an ordinary user in the VM. These check its arithmetic on real files.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fill(t *testing.T, path string, size int) {
	t.Helper()
	if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
		t.Fatal(err)
	}
}

func counted(t *testing.T, dir string) int64 {
	t.Helper()
	top, c := must(os.Open(dir)), count{left: math.MaxInt, seen: map[uint64]bool{}}
	defer top.Close()
	if err := c.folders(top); err != nil {
		t.Fatal(err)
	}
	return c.bytes
}

func TestCountTakesBlocksOnceAndEveryName(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	fill(t, dir+"/file", 1<<20)
	fill(t, dir+"/sparse", 0)
	fill(t, outside+"/file", 1<<20)
	for _, err := range []error{os.Link(dir+"/file", dir+"/link"), os.Truncate(dir+"/sparse", 1<<30), os.Symlink(outside, dir+"/out")} {
		must(0, err)
	}
	if got, want := counted(t, dir), int64(1<<20+3*leastEntry); got != want {
		t.Errorf("counted %d, want %d", got, want)
	}
}

func nest(top string, depth int) {
	dir := must(os.Open(top))
	for range depth {
		must(0, unix.Mkdirat(int(dir.Fd()), "deep", 0o700))
		must(0, unix.Mkdirat(int(dir.Fd()), "beside", 0o700))
		inner := os.NewFile(uintptr(must(unix.Openat(int(dir.Fd()), "deep", unix.O_DIRECTORY, 0))), "deep")
		_, dir = dir.Close(), inner
	}
	dir.Close()
}

func TestCountReachesPastTheLongestPath(t *testing.T) {
	const depth = 3000
	top := t.TempDir()
	nest(top, depth)
	if got := counted(t, top); got != 2*depth*leastEntry {
		t.Errorf("counted %d entries", got/leastEntry)
	}
}

type tree struct {
	cpu     atomic.Int64
	stopped atomic.Int32
}

func (*tree) PIDs() []int               { return nil }
func (t *tree) CPUTime() time.Duration  { return time.Duration(t.cpu.Load()) }
func (t *tree) StopForDisk(cause Cause) { t.stopped.Store(int32(cause)) }

func TestOnlyWhatRanAndAddedPastTheLimitIsStopped(t *testing.T) {
	for _, files := range []int{0, quickCount + 1} {
		dir, writer, sleeper, frozen := t.TempDir(), &tree{}, &tree{}, false
		for i := range files {
			fill(t, filepath.Join(dir, strconv.Itoa(i)), 0)
		}
		upper := must(os.Open(dir))
		defer upper.Close()
		w := must(Start(Sandbox{
			Upper: upper, Limit: 4<<20 + int64(files)*leastEntry, Trees: func() []Tree { return []Tree{writer, sleeper} },
			Frozen: func(use func() error) error { frozen = true; return use() },
		}))
		defer w.Close()
		for i, step := range []struct {
			size int
			want Cause
		}{{3 << 20, NotStopped}, {8 << 20, PastLimit}, {8<<20 + slack/2, NotStopped}, {6 << 20, NotStopped}, {8 << 20, PastLimit}, {0, NotStopped}, {3 << 20, NotStopped}} {
			writer.cpu.Add(1)
			fill(t, dir+"/file", step.size)
			w.counted = time.Time{} // Others' use of the disk must not decide the test.
			if w.Check(); Cause(writer.stopped.Swap(0)) != step.want || sleeper.stopped.Load() != 0 {
				t.Errorf("step %d beside %d files: want the cause %d for the writer alone", i, files, step.want)
			}
		}
		if frozen != (files > 0) {
			t.Errorf("with %d files, frozen is %t", files, frozen)
		}
	}
}

func TestWhatNestsFoldersTooDeepToCountIsStopped(t *testing.T) {
	dir, writer := t.TempDir(), &tree{}
	upper := must(os.Open(dir))
	defer upper.Close()
	w := must(Start(Sandbox{Upper: upper, Limit: 1 << 30, Trees: func() []Tree { return []Tree{writer} }, Frozen: func(use func() error) error { return use() }}))
	defer w.Close()
	nest(dir, 100*anchorLevels)
	writer.cpu.Add(1)
	var usual unix.Rlimit
	must(0, unix.Getrlimit(unix.RLIMIT_NOFILE, &usual))
	must(0, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 50, Max: usual.Max}))
	w.Check()
	if must(0, unix.Setrlimit(unix.RLIMIT_NOFILE, &usual)); Cause(writer.stopped.Load()) != PastLimit {
		t.Error("it runs on")
	}
}
