package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/job"
)

// maxHostPath is the longest path that the host's programs can use.
const maxHostPath = unix.PathMax - 1

// writeOut writes the released files to --out. It adds and replaces, and never deletes.
func (c *collection) writeOut(ctx context.Context) error {
	if c.Out == "" {
		return nil
	}
	if err := os.MkdirAll(c.Out, 0o777); err != nil {
		return outError(err.Error())
	}
	root, err := os.Open(c.Out)
	if err != nil {
		return outError(err.Error())
	}
	defer root.Close()
	var left, moved, failed tally
	taken := names{}
	for _, it := range c.items {
		if it.Change == "deleted" {
			continue
		}
		wanted := c.view.listed.Relative(it.path)
		if why := whyNotOut(it, wanted); why != "" {
			left.add(it.Path, why)
			continue
		}
		name := taken.claim(wanted, it.path, it.after.IsDir())
		if name != wanted {
			moved.add(it.Path, fmt.Sprintf("another collected file is %.200q, so it is %.200q", wanted, name))
		}
		if err := c.writeItem(ctx, int(root.Fd()), name, it); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			failed.add(name, err)
		}
	}
	c.warn(&left, "left out of --out")
	c.warn(&moved, "given a longer name in --out")
	if failed.count > 0 {
		return outError(failed.describe("not written in " + c.Out))
	}
	return nil
}

func outError(why string) error {
	return &job.Error{Status: job.SandboxError, Reason: "out", Message: "--out: " + why}
}

func whyNotOut(it *item, name string) string {
	switch {
	case it.after == nil || it.after.IsFile() && !it.released:
		return it.Skipped
	case len(name) > maxHostPath:
		return "its path is too long"
	case it.after.IsLink() && !staysInside(name, it.after.Target):
		return "it is a link that could lead out of the folder"
	case it.Type == "other":
		return "it is a FIFO or a socket"
	}
	return ""
}

// staysInside reports whether a link at the relative path name leads to somewhere below the same root. A ".." after
// a name is refused, since that name may be another link.
func staysInside(name, target string) bool {
	depth, descended := strings.Count(name, "/"), false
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

// names holds the relative paths that are taken, and whether each is a folder. Two collected paths may hold the same one.
type names map[string]bool

// claim returns wanted if that is free, and otherwise the whole path, if need be below a numbered folder.
func (n names) claim(wanted, whole string, isDir bool) string {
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

func (n names) free(name string, isDir bool) bool {
	for ; name != "."; name, isDir = path.Dir(name), true {
		if takenByDir, taken := n[name]; taken {
			return takenByDir && isDir
		}
	}
	return true
}

func (c *collection) writeItem(ctx context.Context, root int, name string, it *item) error {
	parent := path.Dir(name)
	if it.after.IsDir() {
		parent = name
	}
	dir, err := makeDirs(root, parent)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	switch {
	case it.after.IsLink():
		return dirfd.PutLink(dir, path.Base(name), it.after.Target)
	case it.after.IsFile():
		return c.withFile(it.path, it.after, func(from *os.File) error {
			// No setuid, setgid or sticky bit; and the owner can read what the job made unreadable.
			return dirfd.PutFile(dir, path.Base(name), it.after.Mode&0o777|0o400, func(to *os.File) error {
				return dirfd.Copy(ctx, to, from, it.Size)
			})
		})
	}
	return nil
}

// makeDirs opens a folder below root, through no link, and makes what is missing of it.
func makeDirs(root int, name string) (int, error) {
	dir, err := dirfd.Open(root, name, unix.O_PATH|unix.O_DIRECTORY)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		return -1, fmt.Errorf("a link or a file stands where the folder %.200q should be: remove it, or choose another folder", name)
	}
	if !errors.Is(err, unix.ENOENT) || name == "." {
		return dir, err
	}
	parent, err := makeDirs(root, path.Dir(name))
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
