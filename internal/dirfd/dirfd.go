// Package dirfd reads trees that nobody trusts: by descriptor, through no link, and at any depth.
package dirfd

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// DirFlags open a folder, and never a link to one.
const DirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// Path serves the calls that take no descriptor. It leads to that very file, even if it is a link or has no name.
func Path[FD int | uintptr](fd FD) string { return "/proc/self/fd/" + strconv.Itoa(int(fd)) }

// ErrTooManyNames is the error of a folder whose names do not fit the memory allowed for them.
var ErrTooManyNames = errors.New("the folder has too many entries")

// ErrNotRegular is the error of opening anything but a regular file for its content.
var ErrNotRegular = errors.New("not a regular file")

var direntBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// Names returns the sorted names in a newly opened folder, and about how much memory they take, at most budget.
func Names(dir, budget int) (names []string, cost int, err error) {
	const overhead = 24 // A string's header, and the allocator's rounding.
	buffer := direntBuffers.Get().(*[32 << 10]byte)
	defer direntBuffers.Put(buffer)
	// A list that grew name by name would leave several times its size as garbage.
	var joined strings.Builder
	for {
		n, err := unix.Getdents(dir, buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		if n == 0 {
			names = strings.Split(joined.String(), "/")[1:]
			slices.Sort(names)
			return names, cost, nil
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names[:0])
		for _, name := range names {
			joined.WriteByte('/')
			joined.WriteString(name)
			cost += len(name) + overhead
		}
		if cost > budget {
			return nil, 0, ErrTooManyNames
		}
	}
}

// Open opens path below root, through no link. The path may be longer than PATH_MAX; a leading slash stands for root.
func Open(root int, path string, flags int) (int, error) {
	path = strings.TrimLeft(path, "/")
	if path == "" {
		path = "."
	}
	dir := root
	for {
		part, how := path, unix.OpenHow{Flags: uint64(flags | unix.O_NOFOLLOW | unix.O_CLOEXEC)}
		if len(path) >= unix.PathMax {
			cut := strings.LastIndexByte(path[:unix.PathMax], '/')
			if cut > 0 {
				part, how.Flags = path[:cut], unix.O_PATH|DirFlags
			}
		}
		how.Resolve = unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS
		next, err := unix.Openat2(dir, part, &how)
		if dir != root {
			_ = unix.Close(dir)
		}
		if err != nil || len(part) == len(path) {
			return next, err
		}
		dir, path = next, path[len(part)+1:]
	}
}

// OpenFile opens for reading what the caller has seen to be a regular file. Should it be a FIFO by now, it does not wait.
func OpenFile(root int, path string) (*os.File, error) {
	fd, err := Open(root, path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err = unix.Fstat(fd, &stat); err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = ErrNotRegular
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0) // Or os.NewFile would try to poll it.
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Readlink returns the target of the link name in dir, or of dir itself if name is empty.
func Readlink(dir int, name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, target[:])
	if err != nil {
		return "", err
	}
	return string(target[:n]), nil
}

// Scratch returns a file in dir that has no name, and so is gone with its last descriptor.
func Scratch(dir string) (*os.File, error) {
	if file, err := os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600); err == nil {
		return file, nil
	}
	// Not every file system has O_TMPFILE.
	file, err := os.CreateTemp(dir, "*.tmp")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
