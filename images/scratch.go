package images

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

// claimsFile lists the store's layers that an unfinished image builds on.
const claimsFile = "claims"

// scratch is one command's folder in the store. Its lock shows that the command is alive.
type scratch struct {
	dir  string
	lock *os.File
	// files are closed with it.
	files []*os.File
}

// newScratch also clears what dead commands have left.
func (s *Store) newScratch() (*scratch, error) {
	if err := host.CheckIDs(); err != nil {
		return nil, err
	}
	if err := s.create(); err != nil {
		return nil, err
	}
	if err := s.Sweep(); err != nil {
		return nil, err
	}
	var work scratch
	err := s.locked(func() (err error) {
		if work.dir, err = os.MkdirTemp(s.path(tmpDir), "work-"); err != nil {
			return err
		}
		work.lock, err = openLocked(work.dir, os.O_RDONLY, unix.LOCK_EX)
		return err
	})
	return &work, err
}

// tempFile returns a file that lasts until remove.
func (w *scratch) tempFile() (*os.File, error) {
	file, err := os.CreateTemp(w.dir, "spool-")
	if err != nil {
		return nil, err
	}
	w.files = append(w.files, file)
	return file, os.Remove(file.Name()) // Its content then never has to reach the disk.
}

func (w *scratch) remove() error {
	defer release(w.lock)
	for _, file := range w.files {
		file.Close()
	}
	return os.RemoveAll(w.dir)
}

// Sweep clears what killed commands have left in the store. Whatever adds or prunes images calls it.
func (s *Store) Sweep() error {
	if left, err := s.listDir(tmpDir); len(left) == 0 {
		return err
	}
	var dead []*scratch
	err := s.locked(func() error {
		names, err := s.listDir(tmpDir)
		for _, name := range names {
			dir := s.path(tmpDir, name)
			if !strings.HasPrefix(name, "work-") {
				err = errors.Join(err, os.Remove(dir)) // It is written only under the lock that we hold.
			} else if lock, busy := openLocked(dir, os.O_RDONLY, unix.LOCK_EX|unix.LOCK_NB); busy == nil {
				dead = append(dead, &scratch{dir: dir, lock: lock})
			}
		}
		return err
	})
	for _, work := range dead {
		err = errors.Join(err, work.remove())
	}
	return err
}

// claims returns the layers that unfinished images build on. The caller holds the store's lock.
func (s *Store) claims() (ids []string, err error) {
	names, err := s.listDir(tmpDir)
	for _, name := range names {
		claimed, err := os.ReadFile(s.path(tmpDir, name, claimsFile))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
			return nil, err
		}
		ids = append(ids, strings.Fields(string(claimed))...)
	}
	return ids, err
}
