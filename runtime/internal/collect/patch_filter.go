package collect

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/rootfs/changes"
	"github.com/hutch/hutch/runtime/internal/worktree"
)

// patchFilter picks the changes that "git add -A" would see.
type patchFilter struct {
	tree *worktree.Tree
	// untracked is the scope for a file that git does not track.
	untracked *changes.Scope
	// trackedBefore is from the baseline, since "git rm" takes a file out of the index.
	trackedBefore pathSet
}

func (f patchFilter) holds(change changes.Change) (bool, error) {
	path, excluded := string(change.Path), !f.untracked.Holds(change.Path)
	ignored, err := f.tree.Ignores(path, change.Unexamined || change.After.IsDir() || change.After == nil && change.Before.IsDir())
	if err != nil || !ignored && !excluded || f.trackedBefore[path] {
		return true, err
	}
	tracked, known, err := f.tree.Tracks(path)
	// With no index to ask, a file that was there before may well be tracked.
	return tracked || !known && !excluded && change.Before != nil, err
}

// mayHold reports whether a file of the baseline could come to be in a patch.
func (f patchFilter) mayHold(path []byte) bool {
	if f.untracked.Holds(path) {
		return true
	}
	tracked, _, _ := f.tree.Tracks(string(path)) // The patch itself reports the error.
	return tracked
}

// onlyTracked returns the files that a patch holds only because git tracks them.
func (f patchFilter) onlyTracked() pathSet {
	only := pathSet{}
	tracked, _ := f.tree.Tracked(f.untracked.Roots[0]) // As in mayHold.
	for _, path := range tracked {
		if ignored, _ := f.tree.Ignores(path, false); ignored || !f.untracked.Holds([]byte(path)) {
			only[path] = true
		}
	}
	return only
}

type pathSet map[string]bool

// savedPaths is a pathSet on disk. Its paths are bytes, which JSON carries exactly.
type savedPaths struct {
	Version int      `json:"version"`
	Paths   [][]byte `json:"paths"`
}

func (s pathSet) save(file string) error {
	saved := savedPaths{Version: 1}
	for _, path := range slices.Sorted(maps.Keys(s)) {
		saved.Paths = append(saved.Paths, []byte(path))
	}
	return durable.Write(file, 0o600, func(to *os.File) error { return json.NewEncoder(to).Encode(saved) })
}

// loadPaths takes a missing file for an empty set.
func loadPaths(file string) (pathSet, error) {
	set := pathSet{}
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return set, nil
	} else if err != nil {
		return nil, err
	}
	var saved savedPaths
	if err := json.Unmarshal(content, &saved); err != nil || saved.Version != 1 {
		return nil, errors.Join(fmt.Errorf("%s is damaged, or from a newer hutch", file), err)
	}
	for _, path := range saved.Paths {
		set[string(path)] = true
	}
	return set, nil
}
