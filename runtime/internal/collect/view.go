package collect

import (
	"path"
	"slices"
	"strings"

	"github.com/hutch/hutch/rootfs/changes"
)

// view is what a Request asks for, with the links in its paths resolved.
type view struct {
	// listed is for the Result's files, workdir for a patch, and scanned covers those of the two that are wanted.
	listed, workdir, scanned *changes.Scope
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
	v := view{listed: scope(roots...), workdir: scope(workdir)}
	v.scanned = v.listed
	if r.Patch != "" {
		// A glob with a slash depends on the roots, so only the others may narrow a scan that serves both scopes.
		v.scanned = scope(append(slices.Clone(roots), workdir)...)
		v.scanned.Exclude = slices.DeleteFunc(slices.Clone(r.Collect.Exclude), func(glob string) bool { return strings.Contains(glob, "/") })
	}
	return v
}
