// Package hostfiles writes what came out of a sandbox to places on the host that the operator names. It follows no link
// that a job could have made, and knows nothing of how changes are found.
package hostfiles

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
)

// StaysInside reports whether a link that lies depth folders below a root leads to somewhere below that. A ".." after
// a name is refused, since that name may be another link.
func StaysInside(target string, depth int) bool {
	descended := false
	for part := range strings.SplitSeq(target, "/") {
		switch part {
		case "..":
			if depth--; depth < 0 || descended {
				return false
			}
		case "", ".":
		default:
			descended = true
		}
	}
	return !path.IsAbs(target)
}

// Names holds the relative paths that are taken, and whether each is a folder. Two collected paths may hold the same one.
type Names map[string]bool

// Claim returns wanted if that is free, and otherwise the whole path, if need be below a numbered folder.
func (n Names) Claim(wanted, whole string, isDir bool) string {
	name := wanted
	for try := 1; !n.free(name, isDir); try++ {
		if name = whole[1:]; try > 1 {
			name = fmt.Sprintf("%d%s", try, whole)
		}
	}
	n[name] = isDir
	for dir := path.Dir(name); dir != "." && !n[dir]; dir = path.Dir(dir) {
		n[dir] = true
	}
	return name
}

func (n Names) free(name string, isDir bool) bool {
	for ; name != "."; name, isDir = path.Dir(name), true {
		if takenByDir, taken := n[name]; taken {
			return takenByDir && isDir
		}
	}
	return true
}

// MakeDirs opens a folder below root, through no link, and makes what is missing of it.
func MakeDirs(root int, name string) (int, error) {
	dir, err := dirfd.Open(root, name, unix.O_PATH|unix.O_DIRECTORY)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		return -1, fmt.Errorf("a link or a file stands where the folder %.200q should be: remove it, or choose another folder", name)
	}
	if !errors.Is(err, unix.ENOENT) || name == "." {
		return dir, err
	}
	parent, err := MakeDirs(root, path.Dir(name))
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	made := unix.Mkdirat(parent, path.Base(name), 0o777) // A parallel job may be first.
	if dir, err = unix.Openat(parent, path.Base(name), unix.O_PATH|dirfd.DirFlags, 0); err != nil {
		return -1, cmp.Or(made, err)
	}
	return dir, nil
}
