package images

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/testbed"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) *Store {
	t.Helper()
	testbed.NeedRoot(t)
	s, err := Open(t.TempDir())
	check(t, err)
	return s
}

func importArchive(t *testing.T, s *Store, name string, archive []byte) (string, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer reader.Close()
	go func() {
		_, _ = writer.Write(archive) // The import may refuse it halfway.
		writer.Close()
	}()
	return s.Import(t.Context(), name, reader, "")
}

// add imports an image with one file in each layer.
func add(t *testing.T, s *Store, name string, files ...string) string {
	t.Helper()
	digest, err := importArchive(t, s, name, archiveOf(files...))
	check(t, err)
	return digest
}

func archiveOf(files ...string) []byte {
	var tars [][]byte
	for _, file := range files {
		tars = append(tars, testbed.Tar(file))
	}
	return testbed.NewLayout(tars...).Archive()
}

func acquire(t *testing.T, s *Store, name string) *Image {
	t.Helper()
	image, err := s.Acquire(name)
	check(t, err)
	t.Cleanup(func() { image.Close() })
	return image
}

func expectPruned(t *testing.T, s *Store, layers int, when string) {
	t.Helper()
	if freed, err := s.Prune(); err != nil || freed.Layers != layers {
		t.Fatalf("%s: pruned %d layers, want %d (%v)", when, freed.Layers, layers, err)
	}
}

func expectEmpty(t *testing.T, s *Store, dirs ...string) {
	t.Helper()
	for _, dir := range dirs {
		if left, err := s.listDir(dir); err != nil || len(left) > 0 {
			t.Errorf("%s holds %q (%v)", dir, left, err)
		}
	}
}

func TestPruneFreesOnlyWhatNothingNeeds(t *testing.T) {
	s := newStore(t)
	digest := add(t, s, "one", "shared=1", "own=1")
	add(t, s, "two", "shared=1", "own=2")
	expectPruned(t, s, 0, "with both names")

	image := acquire(t, s, "one")
	check(t, s.Remove("one"))
	expectPruned(t, s, 0, "while a job holds it")

	session := t.TempDir()
	check(t, s.Pin(image, session))
	check(t, image.Close())
	expectPruned(t, s, 0, "while a session pins it")
	check(t, acquire(t, s, digest).Close())

	check(t, os.Remove(session))
	expectPruned(t, s, 1, "after the session")
	if _, err := s.Acquire(digest); !errors.Is(err, ErrMissing) {
		t.Errorf("a pruned image: %v", err)
	}
	check(t, s.Remove("two"))
	expectPruned(t, s, 2, "with no name left")
	expectEmpty(t, s, layersDir, manifestsDir, pinsDir, tmpDir)
}

func TestPruneSparesWhatAnImportBuildsOn(t *testing.T) {
	s := newStore(t)
	add(t, s, "old", "shared=1")
	check(t, s.Remove("old"))
	var once sync.Once
	s.Progress = func(now Progress) {
		if strings.Contains(now.Stage, "layer 2") {
			once.Do(func() { _, _ = s.Prune() })
		}
	}
	add(t, s, "new", "shared=1", "own=1")
	once.Do(func() { t.Error("nothing was pruned during the import") })
	if !exists(acquire(t, s, "new").Layers[1] + "/shared") {
		t.Error("the new image lost its lower layer")
	}
}

func TestParallelCommandsSeeOnlyWholeImages(t *testing.T) {
	s := newStore(t)
	var workers sync.WaitGroup
	for worker := range 6 {
		workers.Go(func() {
			for round := range 4 {
				name := fmt.Sprint("image", (worker+round)%2)
				_, err := importArchive(t, s, name, archiveOf("f=shared", fmt.Sprint("f=", round%2)))
				if image, missing := s.Acquire(name); !errors.Is(missing, ErrMissing) && err == nil {
					_ = s.Remove(name) // Another may have been first.
					_, err = s.Prune()
					if missing != nil || !exists(image.Layers[0]+"/f") || !exists(image.Layers[1]+"/f") {
						t.Errorf("an image in use is not whole (%v)", missing)
						return
					}
					image.Close()
				}
				if _, listed := s.List(); err != nil || listed != nil {
					t.Error(err, listed)
				}
			}
		})
	}
	workers.Wait()
	expectEmpty(t, s, tmpDir)
}

func TestFailedImportChangesNothing(t *testing.T) {
	s := newStore(t)
	digest := add(t, s, "kept", "f=1")
	damaged := testbed.NewLayout(testbed.Tar("f=1"))
	damaged[testbed.BlobPath(testbed.Gzip(testbed.Tar("f=1")))][5] ^= 1
	foreign := testbed.Tar(testbed.File{Name: "bin/sh", Content: []byte("\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xf3\x00")})
	t.Setenv(sizeVariable, "1k")
	t.Setenv(entriesVariable, "3")
	for want, archive := range map[string][]byte{
		"layer 2 of 2: the path":    archiveOf("good=1", "../bad=1"),
		"has the digest":            damaged.Archive(), // though the store has that layer
		"is for linux/riscv64":      foreign,
		"raise $" + sizeVariable:    archiveOf("a="+strings.Repeat("x", 600), "b="+strings.Repeat("x", 600)),
		"raise $" + entriesVariable: archiveOf("f=1", "a/b/c"),
	} {
		if _, err := importArchive(t, s, "kept", archive); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if layers, _ := s.listDir(layersDir); acquire(t, s, "kept").Digest != digest || len(layers) != 1 {
		t.Errorf("the store changed: layers %q", layers)
	}
	expectEmpty(t, s, tmpDir)
}

func TestDeepImageIsFlattened(t *testing.T) {
	s := newStore(t)
	files := []string{"gone=1"}
	for i := range mostStacked {
		files = append(files, fmt.Sprint("last=", i))
	}
	add(t, s, "deep", append(files, ".wh.gone")...)
	image := acquire(t, s, "deep")
	last, err := os.ReadFile(image.Layers[0] + "/last")
	if check(t, err); len(image.Layers) != 1 || string(last) != fmt.Sprint(mostStacked-1) || exists(image.Layers[0]+"/gone") {
		t.Errorf("%d layers, and the last file holds %q", len(image.Layers), last)
	}
}

func TestCommitAndExportKeepOwnersAndDeletions(t *testing.T) {
	s := newStore(t)
	_, err := importArchive(t, s, "parent", testbed.Tar("etc/", "etc/gone=1"))
	check(t, err)
	upper := t.TempDir()
	check(t, os.Mkdir(upper+"/etc", 0o755))
	check(t, unix.Mknod(upper+"/etc/gone", unix.S_IFCHR, 0))
	check(t, os.WriteFile(upper+"/mine", []byte("2"), 0o600))
	check(t, os.Chown(upper+"/mine", host.SandboxIDBase()+1000, host.SandboxIDBase()))
	handle, err := os.Open(upper)
	check(t, err)
	defer handle.Close()
	_, err = s.Commit(t.Context(), "child", acquire(t, s, "parent"), handle, nil)
	check(t, err)

	digests := map[string]bool{}
	for range 2 {
		var archive bytes.Buffer
		check(t, s.Export(t.Context(), acquire(t, s, "child"), &archive))
		s = newStore(t)
		digest, err := importArchive(t, s, "child", archive.Bytes())
		check(t, err)
		digests[digest] = true
	}
	var mine, gone unix.Stat_t
	top := acquire(t, s, "child").Layers[0]
	check(t, errors.Join(unix.Lstat(top+"/mine", &mine), unix.Lstat(top+"/etc/gone", &gone)))
	if mine.Uid != 1000 || mine.Gid != 0 || gone.Mode&unix.S_IFMT != unix.S_IFCHR || len(digests) != 1 {
		t.Errorf("owner %d:%d, deleted file's mode %o, digests %v", mine.Uid, mine.Gid, gone.Mode, digests)
	}
}

func TestNames(t *testing.T) {
	s := newStore(t)
	add(t, s, "Example.test:5000/team/tools:1", "f=1")
	acquire(t, s, "example.test:5000/TEAM/tools:1")
	if list, err := s.List(); err != nil || len(list) != 1 || list[0].Name != "example.test:5000/team/tools:1" || list[0].Size != 1 {
		t.Errorf("got %+v, %v", list, err)
	}
	for _, name := range []string{"", "..", "../lock", "-f", "a b", "a+b", "a\x1b[2J", "\u212a", "sha256:1", strings.Repeat("a", longestName+1)} {
		if _, err := importArchive(t, s, name, archiveOf("f=1")); err == nil || !errors.Is(s.Remove(name), ErrMissing) {
			t.Errorf("%q was taken as a name", name)
		}
	}
	for name, want := range map[string]string{
		"Java": `run "hutch image build java"`, "pyhton": `nearest name is "python"`, "alpine:3": `run "hutch image pull alpine:3"`,
	} {
		if _, err := s.Acquire(name); !errors.Is(err, ErrMissing) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestEnvironmentOfAForeignImage(t *testing.T) {
	s, l := newStore(t), testbed.Layout{}
	l.Index(l.Image(testbed.Object{"config": testbed.Object{"Env": []string{"A=1", "bare", "=x", "NUL=\x00", "B==", "A=2"}}}, testbed.Tar("f")))
	_, err := importArchive(t, s, "foreign", l.Archive())
	if check(t, err); !slices.Equal(acquire(t, s, "foreign").Env, []string{"B==", "A=2"}) {
		t.Errorf("got %q", acquire(t, s, "foreign").Env)
	}
}

func TestStoreOfAnotherFormatIsRefused(t *testing.T) {
	s := newStore(t)
	add(t, s, "one", "f=1")
	if info, err := os.Stat(s.path(layersDir)); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("other users can reach layers' setuid programs (%v)", err)
	}
	for content, want := range map[string]string{`{"version": 2}`: "upgrade hutch", `{"version": 1, "rootless": true}`: "cannot share"} {
		check(t, os.WriteFile(s.path(formatFile), []byte(content), 0o600))
		if _, err := Open(filepath.Dir(s.dir)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", content, err)
		}
	}
}
