package changes

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/upperdir"
)

// maxLinks is the kernel's limit for one path.
const maxLinks = 40

// layers reads a stack of layers, top first, as overlayfs would show it.
type layers []*os.File

// merged is what the layers show at one path.
type merged struct {
	// version is nil for nothing.
	version *Version
	// parts make up a folder.
	parts []part
}

// A part is a folder of one layer.
type part struct {
	layer int
	path  string
}

// root returns the root of the layers from first down.
func (l layers) root(first int) (root merged) {
	for layer := first; layer < len(l); layer++ {
		root.parts = append(root.parts, part{layer: layer})
	}
	return root
}

// lookUp returns the entry name of parent.
func (l layers) lookUp(parent []part, name string) (found merged, err error) {
	for i, in := range parent {
		version, last, redirect, err := l.lookUpIn(in.layer, in.path+"/"+name)
		if err != nil {
			return merged{}, err
		}
		if found.version == nil {
			found.version = version
		}
		if version.IsDir() {
			found.parts = append(found.parts, part{in.layer, version.source})
		}
		if last {
			break
		} else if redirect != "" {
			renamed, err := l.follow(parent[i+1:], in.layer+1, redirect)
			found.parts = append(found.parts, renamed.parts...)
			return found, err
		}
	}
	return found, nil
}

// follow returns what a redirect leads to, in parent or in the layers from first down.
func (l layers) follow(parent []part, first int, redirect string) (at merged, err error) {
	if at.parts = parent; path.IsAbs(redirect) {
		at = l.root(first)
	}
	for name := range strings.SplitSeq(strings.TrimPrefix(redirect, "/"), "/") {
		if at, err = l.lookUp(at.parts, name); err != nil {
			break
		}
	}
	return at, err
}

// lookUpIn returns what one layer has at path, and whether that hides the layers below or lies elsewhere in them.
func (l layers) lookUpIn(layer int, path string) (_ *Version, last bool, redirect string, _ error) {
	handle, err := dirfd.Open(int(l[layer].Fd()), path, unix.O_PATH)
	if errors.Is(err, unix.ENOENT) {
		return nil, false, "", nil
	} else if err != nil {
		return nil, true, "", err
	}
	defer unix.Close(handle)
	var stat unix.Stat_t
	if err := unix.Fstat(handle, &stat); err != nil || upperdir.IsWhiteout(&stat) {
		return nil, true, "", err
	}
	version, err := versionOf(handle, "", &stat)
	version.InImage, version.layer, version.source = true, layer, path
	if !version.IsDir() || layer == len(l)-1 {
		return &version, true, "", err
	}
	dir, err := unix.Openat(handle, ".", dirfd.DirFlags, 0)
	if err != nil {
		return nil, true, "", err
	}
	defer unix.Close(dir)
	if last, err = upperdir.IsOpaque(dir); err == nil {
		redirect, err = upperdir.RedirectOf(dir)
	}
	return &version, last, redirect, err
}

// names returns the sorted names in the parts of folders. Some may turn out to be deleted.
func (l layers) names(parts []part, budget int) ([]string, error) {
	var all []string
	for _, in := range parts {
		dir, err := dirfd.Open(int(l[in.layer].Fd()), in.path, dirfd.DirFlags)
		if err != nil {
			return nil, err
		}
		names, cost, err := dirfd.Names(dir, budget)
		_ = unix.Close(dir)
		if err != nil {
			return nil, err
		}
		all, budget = append(all, names...), budget-cost
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// InLowers reports whether the Lowers show anything at an absolute path, with no link followed.
func (o *Overlay) InLowers(name string) (bool, error) {
	found, err := layers(o.Lowers).follow(nil, 0, name)
	return found.version != nil, err
}

// Resolve returns where an absolute path leads inside the overlay, which differs if it has links in it. A path that
// cannot be resolved is returned as it is.
func (o *Overlay) Resolve(name string) string {
	stack, resolved := append(layers{o.Upper}, o.Lowers...), name
	for range maxLinks {
		next, ok := stack.followFirstLink(resolved)
		if !ok {
			return resolved
		}
		resolved = next
	}
	return name
}

func (l layers) followFirstLink(name string) (followed string, ok bool) {
	at, done := l.root(0), ""
	for part := range strings.SplitSeq(strings.TrimPrefix(name, "/"), "/") {
		next, err := l.lookUp(at.parts, part)
		if err != nil || next.version == nil {
			break
		}
		if rest := name[len(done)+1+len(part):]; next.version.IsLink() {
			if path.IsAbs(next.version.Target) {
				done = ""
			}
			return path.Join("/", done, next.version.Target, rest), true
		}
		at, done = next, done+"/"+part
	}
	return "", false
}
