// Package copyout takes files out of a sandbox's root, which is hostile. It works through descriptors, opens only
// regular files and folders, and makes nothing on the host that leads out of the copy.
package copyout

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/job"
)

// entry is a handle on a file that has not been opened, since opening a FIFO or a device has effects.
type entry struct {
	fd   int
	stat unix.Stat_t
	// path is for messages.
	path string
}

// find follows links as a program inside would.
func find(root *os.File, path string) (entry, error) {
	fd, err := inroot.Root{Dir: root}.Descriptor(path, unix.O_PATH)
	if err != nil {
		return entry{}, job.Invalid("file_missing", "cannot read %q in the session: %v: check the path", path, err)
	}
	return newEntry(fd, path)
}

func (e entry) child(name string) (entry, error) {
	fd, err := unix.Openat(e.fd, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return entry{}, &os.PathError{Op: "open", Path: e.path + "/" + name, Err: err}
	}
	return newEntry(fd, e.path+"/"+name)
}

func newEntry(fd int, path string) (entry, error) {
	e := entry{fd: fd, path: path}
	if err := unix.Fstat(fd, &e.stat); err != nil {
		e.close()
		return entry{}, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	return e, nil
}

func (e entry) is(kind uint32) bool { return e.stat.Mode&unix.S_IFMT == kind }

func (e entry) close() { _ = unix.Close(e.fd) }

func (e entry) open() (*os.File, error) {
	fd, err := unix.Open(dirfd.Path(e.fd), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: e.path, Err: err}
	}
	return os.NewFile(uintptr(fd), e.path), nil
}

// Open opens a regular file below root, and returns its size.
func Open(root *os.File, path string) (*os.File, int64, error) {
	e, err := find(root, path)
	if err != nil {
		return nil, 0, err
	}
	defer e.close()
	if !e.is(unix.S_IFREG) {
		return nil, 0, job.Invalid("not_a_file", "%q is a folder or a special file, so it has no content to read: name a regular file", path)
	}
	file, err := e.open()
	return file, e.stat.Size, err
}
