package collect

import (
	"github.com/hutch/hutch/rootfs/changes"
	"github.com/hutch/hutch/runtime/internal/worktree"
)

// patchFilter picks the changes that "git add -A" would see.
type patchFilter struct {
	tree *worktree.Tree
	// untracked is the scope for a file that git does not track.
	untracked *changes.Scope
	// trackedBefore is from the baseline, since "git rm" takes a file out of the index.
	trackedBefore worktree.PathSet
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
func (f patchFilter) onlyTracked() worktree.PathSet {
	only := worktree.PathSet{}
	tracked, _ := f.tree.Tracked(f.untracked.Roots[0]) // As in mayHold.
	for _, path := range tracked {
		if ignored, _ := f.tree.Ignores(path, false); ignored || !f.untracked.Holds([]byte(path)) {
			only[path] = true
		}
	}
	return only
}
