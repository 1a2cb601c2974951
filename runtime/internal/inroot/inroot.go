// Package inroot opens paths in a sandbox's root from the host. The root is hostile, so every path and link resolves
// inside it, as it would for a program there. It knows nothing of jobs.
package inroot

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
)

// tries bounds the look-ups of one path. A rename or a mount anywhere on the host makes the kernel doubt a path with
// "..", and ask for another.
const tries = 1024

// Root is an open folder that stands for "/".
type Root struct{ Dir *os.File }

// Descriptor opens a path. Its error is a bare errno.
func (r Root) Descriptor(path string, flags int) (fd int, err error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	for range tries {
		if fd, err = unix.Openat2(int(r.Dir.Fd()), path, &how); !errors.Is(err, unix.EAGAIN) {
			break
		}
	}
	return fd, err
}

// Open is [Root.Descriptor] for a file.
func (r Root) Open(path string, flags int) (*os.File, error) {
	fd, err := r.Descriptor(path, flags)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Stat follows links.
func (r Root) Stat(path string) (stat unix.Stat_t, ok bool) {
	fd, err := r.Descriptor(path, unix.O_PATH)
	if err != nil {
		return stat, false
	}
	defer unix.Close(fd)
	return stat, unix.Fstat(fd, &stat) == nil
}

// Resolve returns where an absolute path leads, through the links in as much of it as exists.
func (r Root) Resolve(path string) string {
	fd, err := r.Descriptor(path, unix.O_PATH)
	if err != nil {
		if dir, name := filepath.Split(strings.TrimRight(path, "/")); dir != "" && len(path) < unix.PathMax {
			return filepath.Join(r.Resolve(dir), name)
		}
		return filepath.Clean(path)
	}
	defer unix.Close(fd)
	top, topErr := os.Readlink(dirfd.Path(r.Dir.Fd()))
	whole, err := os.Readlink(dirfd.Path(fd))
	if topErr != nil || err != nil { // It is too long to be told.
		return filepath.Clean(path)
	}
	return filepath.Join("/", strings.TrimPrefix(whole, top))
}

// ResolveFolder is [Root.Resolve] for all but the last name.
func (r Root) ResolveFolder(path string) string {
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	return filepath.Join("/", r.Resolve(dir), name)
}

// Exists is false for a broken link.
func (r Root) Exists(path string) bool {
	_, ok := r.Stat(path)
	return ok
}

// Is reports whether path is of a kind such as unix.S_IFDIR.
func (r Root) Is(path string, kind uint32) bool {
	stat, ok := r.Stat(path)
	return ok && stat.Mode&unix.S_IFMT == kind
}

// Read returns the start of a regular file, or "".
func (r Root) Read(path string, limit int) string {
	if !r.Is(path, unix.S_IFREG) {
		return ""
	}
	file, err := r.Open(path, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, int64(limit)))
	return string(content)
}

// RemoveAll removes the last name of path itself, even if it is a link.
func (r Root) RemoveAll(path string) error {
	parent, err := r.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer parent.Close()
	confined, err := os.OpenRoot(dirfd.Path(parent.Fd()))
	if err != nil {
		return err
	}
	defer confined.Close()
	return confined.RemoveAll(filepath.Base(path))
}

// RemoveEmpty removes a folder that has nothing in it.
func (r Root) RemoveEmpty(path string) error {
	parent, err := r.Descriptor(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	return unix.Unlinkat(parent, filepath.Base(path), unix.AT_REMOVEDIR)
}

// Own gives a folder a mode, and a uid and gid as the host numbers them.
func (r Root) Own(path string, uid, gid int, mode uint32) error {
	dir, err := r.Open(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer dir.Close()
	return errors.Join(dir.Chown(uid, gid), unix.Fchmod(int(dir.Fd()), mode))
}
