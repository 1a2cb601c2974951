package changes

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
)

// maxLinks is the kernel's limit for one path.
const maxLinks = 40

// layers reads a stack of layers, top first, as overlayfs would show it.
type layers []*os.File

// merged is what the layers show at one path.
type merged struct {
	// version is nil for nothing.
	version *Version
	// parts are the layers that make up a folder.
	parts []int
}

func (l layers) root() merged {
	root := merged{parts: make([]int, len(l))}
	for i := range l {
		root.parts[i] = i
	}
	return root
}

// lookUp returns what is at path, which is an entry of parent.
func (l layers) lookUp(parent merged, path []byte) (found merged, err error) {
	for _, layer := range parent.parts {
		version, last, err := l.lookUpIn(layer, string(path))
		if err != nil {
			return merged{}, err
		}
		if found.version == nil {
			found.version = version
		}
		if version.IsDir() {
			found.parts = append(found.parts, layer)
		}
		if last {
			break
		}
	}
	return found, nil
}

// lookUpIn returns what one layer has at path, and whether that hides the layers below.
func (l layers) lookUpIn(layer int, path string) (_ *Version, last bool, _ error) {
	handle, err := dirfd.Open(int(l[layer].Fd()), path, unix.O_PATH)
	if errors.Is(err, unix.ENOENT) {
		return nil, false, nil
	} else if err != nil {
		return nil, true, err
	}
	defer unix.Close(handle)
	var stat unix.Stat_t
	if err := unix.Fstat(handle, &stat); err != nil || isWhiteout(&stat) {
		return nil, true, err
	}
	version, err := versionOf(handle, "", &stat)
	version.InImage, version.layer = true, layer
	if !version.IsDir() || layer == len(l)-1 {
		return &version, true, err
	}
	dir, err := unix.Openat(handle, ".", dirfd.DirFlags, 0)
	if err != nil {
		return nil, true, err
	}
	defer unix.Close(dir)
	last, err = isOpaque(dir)
	return &version, last, err
}

// names returns the sorted names in the parts of a folder. Some may turn out to be deleted.
func (l layers) names(dir merged, path []byte, budget int) ([]string, error) {
	var all []string
	for _, layer := range dir.parts {
		part, err := dirfd.Open(int(l[layer].Fd()), string(path), dirfd.DirFlags)
		if err != nil {
			return nil, err
		}
		names, cost, err := dirfd.Names(part, budget)
		_ = unix.Close(part)
		if err != nil {
			return nil, err
		}
		all, budget = append(all, names...), budget-cost
	}
	slices.Sort(all)
	return slices.Compact(all), nil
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
	at, done := l.root(), ""
	for part := range strings.SplitSeq(strings.TrimPrefix(name, "/"), "/") {
		next, err := l.lookUp(at, []byte(done+"/"+part))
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
