package checkpoint

import (
	"context"
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/inroot"
)

// entryCost is what a name and its inode count against a quota.
const entryCost = 512

// A copier carries out a plan. Both sides may be hostile, so it goes by descriptors and follows no link.
type copier struct {
	ctx  context.Context
	root *os.File
	// intoOverlay is set if root is a mounted overlay, which makes its own whiteouts. Otherwise it is an empty layer.
	intoOverlay bool
	room, used  int64
	// written, if set, is called with each file and folder once it is whole.
	written func(fd int)
	// linked has the first path of each file that has several.
	linked map[[2]uint64]string
}

// place is one name on both sides.
type place struct {
	from, to   int
	name, path string
	depth      int
}

func (c *copier) run(from *os.File, p plan) error {
	c.linked = map[[2]uint64]string{}
	return c.carryOut(place{from: int(from.Fd()), to: int(c.root.Fd()), name: "."}, p)
}

func (c *copier) carryOut(at place, p plan) error {
	if c.intoOverlay && p.action != merge {
		if err := removeAt(at.to, at.name); err != nil {
			return pathError("remove", at.path, err)
		}
	}
	if p.action != remove {
		return c.copy(at, p, p.action == replace && !c.intoOverlay)
	} else if c.intoOverlay {
		return nil
	}
	c.used += entryCost
	return pathError("note the removal of", at.path, unix.Mknodat(at.to, at.name, unix.S_IFCHR, 0))
}

func removeAt(dir int, name string) error {
	own, err := unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	parent := os.NewFile(uintptr(own), "folder")
	defer parent.Close()
	return inroot.Root{Dir: parent}.RemoveAll("/" + name)
}

// copy makes a folder opaque if it hides what is below.
func (c *copier) copy(at place, p plan, hides bool) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(at.from, at.name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return pathError("stat", at.path, err)
	}
	identity, isDir := [2]uint64{stat.Dev, stat.Ino}, stat.Mode&unix.S_IFMT == unix.S_IFDIR
	first, seen := c.linked[identity]
	if c.used += entryCost; !seen {
		c.used += stat.Blocks * 512
	}
	switch {
	case c.used > c.room:
		return ErrQuota
	case isDir:
		return c.folder(at, p, &stat, hides)
	case seen:
		return pathError("link", at.path, link(c.root, first, at.to, at.name))
	case stat.Nlink > 1:
		c.linked[identity] = at.path
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFREG {
		return pathError("copy", at.path, c.file(at, &stat))
	}
	return pathError("copy", at.path, copySpecial(at, &stat))
}

func (c *copier) folder(at place, p plan, stat *unix.Stat_t, hides bool) error {
	if at.depth > maxDepth || len(at.path) > maxPathBytes {
		return ErrTooDeep
	}
	if err := unix.Mkdirat(at.to, at.name, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return pathError("make", at.path, err)
	}
	from, fromErr := unix.Openat(at.from, at.name, dirfd.DirFlags, 0)
	defer unix.Close(from)
	to, toErr := unix.Openat(at.to, at.name, dirfd.DirFlags, 0)
	defer unix.Close(to)
	err := errors.Join(fromErr, toErr, c.ctx.Err())
	if err == nil && hides {
		err = unix.Fsetxattr(to, host.OverlayXattrPrefix()+"opaque", []byte("y"), 0)
	}
	var all []string
	if err == nil && p.action == replace {
		all, _, err = dirfd.Names(from, maxNodeBytes)
	}
	if err != nil {
		return pathError("copy", at.path, err)
	}
	inside := func(name string) place { return place{from, to, name, at.path + "/" + name, at.depth + 1} }
	for _, name := range all {
		if err := c.copy(inside(name), p, false); err != nil {
			return err
		}
	}
	for _, child := range p.children {
		if err := c.carryOut(inside(child.name), child); err != nil {
			return err
		}
	}
	return pathError("copy the attributes of", at.path, c.finish(at, from, to, stat))
}

func (c *copier) file(at place, stat *unix.Stat_t) error {
	from, err := dirfd.OpenFile(at.from, at.name)
	if err != nil {
		return err
	}
	defer from.Close()
	fd, err := unix.Openat(at.to, at.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	to := os.NewFile(uintptr(fd), at.path)
	if err = dirfd.Copy(c.ctx, to, from, stat.Size); err == nil {
		err = c.finish(at, int(from.Fd()), fd, stat)
	}
	return errors.Join(err, to.Close())
}

func (c *copier) finish(at place, from, to int, stat *unix.Stat_t) error {
	err := copyAttributes(at, from, to, stat)
	if err == nil && c.written != nil {
		c.written(to)
	}
	return err
}

// link gives the file at a path below root another name, in dir.
func link(root *os.File, first string, dir int, name string) error {
	parent, err := dirfd.Open(int(root.Fd()), path.Dir(first), dirfd.DirFlags)
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	return unix.Linkat(parent, path.Base(first), dir, name, 0)
}
