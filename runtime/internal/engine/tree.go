package engine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

// A tree is a sandbox's root, seen from the host. It is hostile, so every path and link resolves inside it.
type tree struct{ root *os.File }

func (t tree) open(path string, flags int) (*os.File, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	// A rename or a mount anywhere on the host makes the kernel doubt a path with "..", and ask for another try.
	const tries = 128
	fd, err := unix.Openat2(int(t.root.Fd()), path, &how)
	for try := 0; errors.Is(err, unix.EAGAIN) && try < tries; try++ {
		fd, err = unix.Openat2(int(t.root.Fd()), path, &how)
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func (t tree) stat(path string) (stat unix.Stat_t, ok bool) {
	file, err := t.open(path, unix.O_PATH)
	if err != nil {
		return stat, false
	}
	defer file.Close()
	return stat, unix.Fstat(int(file.Fd()), &stat) == nil
}

func (t tree) exists(path string) bool {
	_, ok := t.stat(path)
	return ok
}

// removeAll removes the last name of path itself, even if it is a link.
func (t tree) removeAll(path string) error {
	parent, err := t.open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer parent.Close()
	confined, err := os.OpenRoot(fmt.Sprint("/proc/self/fd/", parent.Fd()))
	if err != nil {
		return err
	}
	defer confined.Close()
	return confined.RemoveAll(filepath.Base(path))
}

// read returns the start of a regular file, or "".
func (t tree) read(path string, limit int) string {
	if stat, ok := t.stat(path); !ok || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return ""
	}
	file, err := t.open(path, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, int64(limit)))
	return string(content)
}

// own gives a folder an owner and a mode.
func (t tree) own(path string, id int, mode uint32) error {
	dir, err := t.open(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer dir.Close()
	return errors.Join(dir.Chown(host.SandboxIDBase()+id, host.SandboxIDBase()+id), unix.Fchmod(int(dir.Fd()), mode))
}
