package inputs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/job"
)

// Create opens an empty file for writing, and makes its parents. Unlike an input, it is written in place, through any
// link, so a file that is there keeps its mode and those who have it open.
func (w Writer) Create(name string) (*os.File, error) {
	name = w.absolute(name)
	found, err := w.Root.Descriptor(name, unix.O_PATH)
	if errors.Is(err, unix.ENOENT) {
		if err := w.putFile(name, modeChoice{bits: fileMode}, fillWith(nil)); err != nil {
			return nil, err
		}
		found, err = w.Root.Descriptor(name, unix.O_PATH)
	}
	if err != nil {
		return nil, blame(name, err)
	}
	defer unix.Close(found)
	var stat unix.Stat_t
	if err := unix.Fstat(found, &stat); err != nil {
		return nil, blame(name, err)
	}
	// Opening a FIFO or a device has effects.
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, job.Invalid("not_a_file", "%.200q is a folder or a special file: name a regular file", name)
	}
	fd, err := unix.Open(dirfd.Path(found), unix.O_WRONLY|unix.O_TRUNC|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, job.Invalid("bad_input", "cannot write %.200q: %v: remove it first, or choose another path", name, err)
	}
	file := os.NewFile(uintptr(fd), name)
	if mode := stat.Mode & 0o777; int(stat.Uid) != w.owner() || int(stat.Gid) != w.group() || stat.Mode&0o7777 != mode {
		if err := w.own(fd, mode); err != nil {
			return nil, errors.Join(blame(name, err), file.Close())
		}
	}
	return file, nil
}
