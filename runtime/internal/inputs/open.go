package inputs

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/job"
)

// OpenSource opens a regular file of the host, under the rules for an input's source.
func OpenSource(source string, noSymlinks bool) (*os.File, error) {
	handle, stat, err := lookUpSource(source, noSymlinks)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, job.Invalid("bad_input", "%.200q is a folder, socket, FIFO or device: name a regular file", source)
	}
	return reopen(handle, source)
}

func reopen(handle int, source string) (*os.File, error) {
	fd, err := unix.Open(dirfd.Path(handle), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, unreadable(source, err)
	}
	return os.NewFile(uintptr(fd), source), nil
}

// lookUpSource returns only a handle, since merely opening a device or a FIFO can have effects.
func lookUpSource(source string, noSymlinks bool) (handle int, stat unix.Stat_t, err error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC}
	if noSymlinks {
		how.Resolve = unix.RESOLVE_NO_SYMLINKS
	}
	if handle, err = unix.Openat2(unix.AT_FDCWD, source, &how); err != nil {
		return -1, stat, unreadable(source, err)
	}
	if err := unix.Fstat(handle, &stat); err != nil {
		_ = unix.Close(handle)
		return -1, stat, unreadable(source, err)
	}
	return handle, stat, nil
}
