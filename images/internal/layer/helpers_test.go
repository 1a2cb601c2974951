package layer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/testbed"
)

// stack is an image in a folder of the test's own.
type stack struct {
	t      testing.TB
	dir    string
	layers []string // top first
	budget Budget
	notes  []string
}

func newStack(t testing.TB, tars ...[]byte) *stack {
	t.Helper()
	testbed.NeedRoot(t)
	s := &stack{t: t, dir: t.TempDir(), budget: Budget{Bytes: 64 << 20, Entries: 10_000}}
	for _, tar := range tars {
		check(t, s.add(tar))
	}
	return s
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *stack) target() Target {
	return Target{
		Dir: filepath.Join(s.dir, fmt.Sprint(len(s.layers))), Lowers: s.layers, Budget: &s.budget,
		Neutralised: func(what, name string) { s.notes = append(s.notes, what+": "+name) },
	}
}

func (s *stack) add(tar []byte) error { return s.addFrom(Tar(bytes.NewReader(tar))) }

func (s *stack) addFrom(source Source) error {
	target := s.target()
	_, err := Unpack(context.Background(), source, target)
	s.layers = slices.Insert(s.layers, 0, target.Dir)
	return err
}

func (s *stack) source(layer string) Source {
	root, err := os.Open(layer)
	check(s.t, err)
	s.t.Cleanup(func() { root.Close() })
	return Folder(context.Background(), root, 0)
}

func (s *stack) stat(name string) (stat unix.Stat_t) {
	s.t.Helper()
	check(s.t, unix.Lstat(filepath.Join(s.layers[0], name), &stat))
	return stat
}

// shown lists what the kernel shows for the layers, in the forms of testbed.Tar.
func (s *stack) shown() (entries []string) {
	s.t.Helper()
	root, lowers := s.t.TempDir(), strings.Join(append(slices.Clone(s.layers), s.t.TempDir()), ":")
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the mount ends with the thread
		done <- func() (err error) {
			if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
				return err
			}
			if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
				return err
			}
			if err := unix.Mount("overlay", root, "overlay", 0, "lowerdir="+lowers); err != nil {
				return err
			}
			entries, err = list(root)
			return cmp.Or(err, unix.Unmount(root, unix.MNT_DETACH))
		}()
	}()
	check(s.t, <-done)
	return entries
}

func list(root string) (entries []string, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, root+"/")
		var content []byte
		var target string
		switch {
		case err != nil || path == root:
		case entry.IsDir():
			entries = append(entries, name+"/")
		case entry.Type().IsRegular():
			content, err = os.ReadFile(path)
			entries = append(entries, name+"="+string(content))
		case entry.Type() == fs.ModeSymlink:
			target, err = os.Readlink(path)
			entries = append(entries, name+"->"+target)
		default:
			entries = append(entries, name+" "+entry.Type().String())
		}
		return err
	})
	slices.Sort(entries)
	return entries, err
}

func (s *stack) expect(want ...string) {
	s.t.Helper()
	slices.Sort(want)
	if got := s.shown(); !slices.Equal(got, want) {
		s.t.Errorf("the image shows %q, want %q", got, want)
	}
}

// tarOf takes entries in the forms of testbed.Tar, with spaces between them.
func tarOf(entries string) []byte {
	var each []any
	for entry := range strings.FieldsSeq(entries) {
		each = append(each, entry)
	}
	return testbed.Tar(each...)
}
