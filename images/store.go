// Package images keeps the root file systems that sandboxes start from.
//
// Open a [Store], and fill it with [Store.NewBuilder], [Store.Import] or [Store.Pull]. [Store.Acquire] returns an image's
// layers, ready for overlayfs. Any number of processes may use one store at once, and may be killed at any moment.
package images

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/internal/host"
)

// The parts of a store. Whatever is outside tmpDir got there whole, by a rename.
const (
	formatFile   = "format.json"
	lockFile     = "lock"
	namesDir     = "names"     // NAME: a label, which points to a manifest
	manifestsDir = "manifests" // DIGEST: an image; whoever uses it holds a shared lock on the file
	layersDir    = "layers"    // ID/root: unpacked files; ID/usage.json: their size; ID/shifted: a copy that some hosts need
	pinsDir      = "pins"      // images that outlive their names for as long as some folder exists
	buildsDir    = "builds"    // NAME: locked while that image is built
	stepsDir     = "steps"     // HASH: the image that a step of a build gave for these inputs
	tmpDir       = "tmp"       // a folder for each command at work, which holds a lock on it

	formatVersion = 1
	digestPrefix  = "sha256:"
)

// Store is a folder of images.
type Store struct {
	dir string
	// Progress, if set, is told how a long operation goes, by one goroutine at a time.
	Progress func(Progress)
}

// Progress is one moment of a long operation.
type Progress struct {
	// Stage is the step under way, such as "python: installing packages". Detail is its latest line of output.
	Stage, Detail string
	// Done and Total count its bytes. Total is 0 if it is unknown.
	Done, Total int64
	// Warning comes alone, and says what was left out or changed.
	Warning string
}

type format struct {
	Version int `json:"version"`
	// Rootless stores shift owners and mark folders differently.
	Rootless bool `json:"rootless"`
}

// Open returns the store in a hutch home. It creates nothing.
func Open(home string) (*Store, error) {
	dir, err := filepath.Abs(filepath.Join(home, "images"))
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir}
	var found format
	switch err := readJSON(s.path(formatFile), &found); {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("the image store %s belongs to another user: set $HUTCH_HOME to a folder of your own", dir)
	case err != nil:
		return nil, err
	case found.Version != formatVersion:
		return nil, fmt.Errorf("the image store %s has format %d, and this hutch reads format %d: upgrade hutch, or set $HUTCH_HOME to another folder",
			dir, found.Version, formatVersion)
	case found.Rootless != host.Rootless():
		return nil, fmt.Errorf("root and an ordinary user cannot share the image store %s: set $HUTCH_HOME to a folder of your own", dir)
	}
	return s, nil
}

func (s *Store) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

func (s *Store) layerRoot(id string) string { return s.path(layersDir, hexOf(id), "root") }

// Report passes progress on to whoever watches the store.
func (s *Store) Report(progress Progress) {
	if s.Progress != nil {
		s.Progress(progress)
	}
}

// create makes what is missing of the store. Only its owner may enter, since layers hold setuid programs.
func (s *Store) create() error {
	if err := os.MkdirAll(filepath.Dir(s.dir), 0o755); err != nil {
		return err
	}
	for _, dir := range []string{namesDir, manifestsDir, layersDir, pinsDir, buildsDir, stepsDir, tmpDir} {
		if err := os.MkdirAll(s.path(dir), 0o700); err != nil {
			return err
		}
	}
	if exists(s.path(formatFile)) {
		return nil
	}
	return s.locked(func() error { return s.writeJSON(s.path(formatFile), format{formatVersion, host.Rootless()}) })
}

// locked runs a short change of the store while no other runs. Readers take no part in this.
func (s *Store) locked(change func() error) error {
	lock, err := openLocked(s.path(lockFile), os.O_CREATE, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer release(lock)
	return change()
}

func openLocked(path string, flags, how int) (*os.File, error) {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), how)
	}
	if err != nil {
		file.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return file, nil
}

// release unlocks before it closes: a child between fork and exec would otherwise keep the lock for a moment.
func release(lock *os.File) {
	_ = unix.Flock(int(lock.Fd()), unix.LOCK_UN)
	lock.Close()
}

// writeJSON replaces a file in one step that survives a power cut. The caller holds the store's lock.
func (s *Store) writeJSON(path string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	next := s.path(tmpDir, "next")
	defer os.Remove(next)
	file, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(next, path); err != nil {
		return err
	}
	return durable.Sync(filepath.Dir(path))
}

var errDamaged = errors.New("damaged")

func readJSON(path string, value any) error {
	content, err := os.ReadFile(path)
	if err == nil && json.Unmarshal(content, value) != nil {
		return fmt.Errorf("the file %s is %w: remove it, and install the image again", path, errDamaged)
	}
	return err
}

// listDir returns the names in one of the store's folders, which may not exist yet.
func (s *Store) listDir(name string) ([]string, error) {
	entries, err := os.ReadDir(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func hexOf(digest string) string { return strings.TrimPrefix(digest, digestPrefix) }
