package collect

import (
	"path"
	"slices"
	"strings"

	"github.com/hutch/hutch/rootfs/changes"
	"github.com/hutch/hutch/runtime/job"
)

// view is what a Request asks for, with the links in its paths resolved.
type view struct {
	// listed is for the Result's files, workdir for a patch, and scanned covers those of the two that are wanted.
	listed, workdir, scanned *changes.Scope
	// untracked is the part of workdir in which a patch holds files that git does not track.
	untracked *changes.Scope
}

func (t *Tracker) viewOf(r *Request) view {
	workdir, hide := t.overlay.Resolve(r.Workdir), slices.Clone(r.Hide)
	for _, hidden := range r.Hide {
		if below, ok := strings.CutPrefix(hidden, r.Workdir+"/"); ok && workdir != r.Workdir {
			hide = append(hide, path.Join(workdir, below))
		}
	}
	var roots []string
	for _, root := range r.Collect.Paths {
		if root == r.Workdir {
			roots = append(roots, workdir)
		} else {
			roots = append(roots, t.overlay.Resolve(root))
		}
	}
	scope := func(roots ...string) *changes.Scope {
		return &changes.Scope{Roots: roots, Exclude: r.Collect.Exclude, Hide: hide}
	}
	v := view{listed: scope(roots...), workdir: scope(workdir), untracked: scope(workdir)}
	// The default globs hide nothing that git tracks, and no patch holds git's own files.
	var always []string
	if !slices.Equal(r.Collect.Exclude, job.Job{}.WithDefaults().Collect.Exclude) {
		always = r.Collect.Exclude
	}
	v.workdir.Exclude = append(slices.Clone(always), ".git")
	v.scanned = v.listed
	if r.Patch != "" {
		// A glob with a slash depends on the roots, so only the others may narrow a scan that serves both scopes.
		v.scanned = scope(append(slices.Clone(roots), workdir)...)
		v.scanned.Exclude = slices.DeleteFunc(slices.Clone(v.workdir.Exclude), func(glob string) bool {
			return strings.Contains(glob, "/") || !slices.Contains(r.Collect.Exclude, glob)
		})
	}
	return v
}
