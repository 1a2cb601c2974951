// Package fileops lists, removes and renames in a sandbox's root, which is hostile. Links on the way to a path resolve
// inside the root, and the path's last name is not followed.
package fileops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/job"
)

// A listing has at most maxEntries, from at most maxDepth levels, with maxBytes of paths and targets.
const maxEntries, maxDepth, maxBytes = 100_000, 64, 16 << 20

// Root takes clean, absolute paths.
type Root struct {
	inroot.Root
	// Mounts are the paths that something is mounted on. Moving or removing one would take the mount along.
	Mounts []string
}

func (r Root) parent(name string) (*os.File, error) {
	dir, err := r.Open(path.Dir(name), unix.O_PATH|unix.O_DIRECTORY)
	return dir, explain("find the folder", path.Dir(name), err)
}

// Stat describes one entry.
func (r Root) Stat(name string) (job.Entry, error) {
	fd, err := r.Descriptor(name, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return job.Entry{}, explain("find", name, err)
	}
	defer unix.Close(fd)
	return describe(fd, "", name)
}

func describe(dir int, name, full string) (job.Entry, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH)
	inside := func(id uint32) int { return max(int(id)-host.SandboxIDBase(), 0) }
	e := job.Entry{
		Path: strings.ToValidUTF8(full, "\uFFFD"), Type: "other", Mode: fmt.Sprintf("%04o", stat.Mode&0o7777), Size: stat.Size,
		UID: inside(stat.Uid), GID: inside(stat.Gid), ModifiedAt: time.Unix(min(max(stat.Mtim.Sec, 0), math.MaxUint32), stat.Mtim.Nsec).UTC(),
	}
	if e.Name = path.Base(e.Path); !utf8.ValidString(full) {
		e.PathBase64 = []byte(full)
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		e.Type = "file"
	case unix.S_IFDIR:
		e.Type = "dir"
	case unix.S_IFLNK:
		e.Type = "symlink"
		e.Target, err = dirfd.Readlink(dir, name)
	}
	return e, explain("read", full, err)
}

// List describes what is in a folder, down to a depth from 1. It does follow a link to the folder.
func (r Root) List(ctx context.Context, name string, depth int) (entries []job.Entry, err error) {
	if depth < 1 || depth > maxDepth {
		return nil, job.Invalid("bad_field", "the depth must be from 1 to %d", maxDepth)
	}
	room := maxBytes
	tooMany := job.Invalid("too_many_entries", "%.200q has more than %d entries, or %d MiB of paths: lower the depth, or list it with a command", name, maxEntries, maxBytes>>20)
	var walk func(dir int, full string, depth int) error
	walk = func(dir int, full string, depth int) error {
		defer unix.Close(dir)
		names, cost, err := dirfd.Names(dir, room)
		if room -= cost; errors.Is(err, dirfd.ErrTooManyNames) || len(entries)+len(names) > maxEntries {
			return tooMany
		}
		err = errors.Join(err, ctx.Err())
		for _, child := range names {
			var e job.Entry
			if err == nil {
				e, err = describe(dir, child, path.Join(full, child))
			}
			if room -= len(full) + len(e.Target); err != nil || room < 0 {
				return cmp.Or(err, tooMany)
			}
			if entries = append(entries, e); e.Type == "dir" && depth > 1 {
				var below int
				if below, err = unix.Openat(dir, child, dirfd.DirFlags, 0); err == nil {
					err = walk(below, path.Join(full, child), depth-1)
				}
			}
		}
		return err
	}
	top, err := r.Descriptor(name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, explain("list", name, err)
	}
	err = walk(top, name, depth)
	return entries, err
}

// Remove removes an entry, with all that is in it.
func (r Root) Remove(name string) error {
	if _, err := r.Stat(name); err != nil {
		return err
	}
	if err := r.checkNoMount(name); err != nil {
		return err
	}
	return explain("remove", name, r.RemoveAll(name))
}

// Rename moves an entry, as rename(2) does.
func (r Root) Rename(from, to string) error {
	if err := errors.Join(r.checkNoMount(from), r.checkNoMount(to)); err != nil {
		return err
	}
	source, err := r.parent(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := r.parent(to)
	if err != nil {
		return err
	}
	defer target.Close()
	return explain(fmt.Sprintf("move %.200q to", from), to, unix.Renameat(int(source.Fd()), path.Base(from), int(target.Fd()), path.Base(to)))
}

// checkNoMount goes by inodes, since a link can give a folder another path.
func (r Root) checkNoMount(name string) error {
	var own unix.Stat_t
	if fd, err := r.Descriptor(name, unix.O_PATH|unix.O_NOFOLLOW); err == nil {
		defer unix.Close(fd)
		_ = unix.Fstat(fd, &own)
	}
	for _, mount := range r.Mounts {
		for above, last := path.Clean(mount), ""; above != last; above, last = path.Dir(above), above {
			if stat, ok := r.Root.Stat(above); ok && stat.Dev == own.Dev && stat.Ino == own.Ino {
				return job.Invalid("bad_field", "%.200q holds the mount on %q, and so must stay: name what is in it", name, mount)
			}
		}
	}
	return nil
}

func explain(operation, name string, err error) error {
	errno, known := errors.AsType[unix.Errno](err)
	switch {
	case !known:
		return err
	case errno == unix.ENOENT || errno == unix.ENOTDIR:
		return job.Invalid("file_missing", "cannot %s %.200q in the session: %v: check the path", operation, name, errno)
	case errno == unix.EXDEV:
		return job.Invalid("bad_input", "cannot %s %.200q, since only root's hutch renames a folder of the image: use mv in a step", operation, name)
	}
	return job.Invalid("bad_input", "cannot %s %.200q in the session: %v: check the path", operation, name, errno)
}
