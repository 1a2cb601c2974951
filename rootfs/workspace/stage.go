package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// stagesDir serves all workspaces, so that a sweep reads one folder. No workspace can have its name.
const stagesDir = ".incoming"

// stage is a folder for files that are not yet whole. Its lock shows that its owner is alive.
type stage struct{ *os.File }

func newStage(root string) (stage, error) {
	parent := filepath.Join(root, stagesDir)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return stage{}, err
	}
	for {
		path, err := os.MkdirTemp(parent, "")
		if err != nil {
			return stage{}, err
		}
		// A sweep may take the folder before it is locked.
		s, err := lockStage(path)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EWOULDBLOCK) {
			return s, err
		}
	}
}

func lockStage(path string) (stage, error) {
	dir, err := os.Open(path)
	if err != nil {
		return stage{}, err
	}
	if err = flock(dir, unix.LOCK_EX|unix.LOCK_NB); err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil {
		return stage{}, errors.Join(err, dir.Close())
	}
	return stage{dir}, nil
}

// remove deletes the stage. What it cannot delete is left to a later sweep.
func (s stage) remove() {
	_ = os.RemoveAll(s.Name())
	_ = s.Close()
}

// Sweep deletes what processes left that died while they stored or removed files.
func Sweep(home string) { sweep(rootOf(home)) }

func sweep(root string) {
	stages, _ := os.ReadDir(filepath.Join(root, stagesDir)) // It is missing until something is stored.
	for _, entry := range stages {
		if s, err := lockStage(filepath.Join(root, stagesDir, entry.Name())); err == nil {
			// The stage goes last, since it is what brings the next sweep here should this one die.
			recountAfterDeath(filepath.Dir(root))
			s.remove()
		}
	}
}

// recountAfterDeath has each workspace with grown files count itself again if its ledger was left blank.
func recountAfterDeath(home string) {
	names, _ := Names(home)
	for _, name := range names {
		if w, err := Open(home, name); err == nil && w.settings.Prefixes != 0 {
			_, _ = w.Used() // The next user of the workspace meets the error.
		}
	}
}
