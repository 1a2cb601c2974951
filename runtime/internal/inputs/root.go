package inputs

import (
	"errors"
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/job"
)

const (
	fileMode = 0o644
	dirMode  = 0o755
)

func (w Writer) owner() int { return host.SandboxIDBase() + w.ID }

// lookUpDir opens a folder as the sandbox would find it: no link and no ".." leads out of the root.
func (w Writer) lookUpDir(name string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	for {
		// EAGAIN says that something was renamed or mounted, anywhere on the host, while ".." was resolved.
		if dir, err := unix.Openat2(int(w.Root.Fd()), name, &how); !errors.Is(err, unix.EAGAIN) {
			return dir, err
		}
	}
}

// openDir opens a folder. If it is missing, it is made with this mode.
func (w Writer) openDir(name string, mode uint32) (int, error) {
	dir, err := w.lookUpDir(name)
	if !errors.Is(err, unix.ENOENT) || name == "/" {
		return dir, blame(name, err)
	}
	parent, err := w.openDir(path.Dir(name), dirMode)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if err := unix.Mkdirat(parent, path.Base(name), 0o700); err != nil {
		return -1, blame(name, err)
	}
	if dir, err = unix.Openat(parent, path.Base(name), dirfd.DirFlags, 0); err != nil {
		return -1, blame(name, err)
	}
	if err := w.own(dir, mode); err != nil {
		_ = unix.Close(dir)
		return -1, blame(name, err)
	}
	return dir, nil
}

// own sets the mode last, since a change of owner clears the setuid bit.
func (w Writer) own(fd int, mode uint32) error {
	if err := unix.Fchown(fd, w.owner(), w.owner()); err != nil {
		return err
	}
	return unix.Fchmod(fd, mode)
}

func (w Writer) putFile(name string, mode uint32, fill func(*os.File) error) error {
	if name == "/" {
		return blame(name, unix.EISDIR)
	}
	dir, err := w.openDir(path.Dir(name), dirMode)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return w.putFileIn(dir, name, mode, fill)
}

// putFileIn is putFile where the parent is open already.
func (w Writer) putFileIn(dir int, name string, mode uint32, fill func(*os.File) error) error {
	return blame(name, dirfd.PutFile(dir, path.Base(name), 0o600, func(file *os.File) error {
		if err := fill(file); err != nil {
			return err
		}
		return w.own(int(file.Fd()), mode)
	}))
}

func (w Writer) putLinkIn(dir int, name, target string) error {
	err := dirfd.PutLink(dir, path.Base(name), target)
	if err == nil {
		err = unix.Fchownat(dir, path.Base(name), w.owner(), w.owner(), unix.AT_SYMLINK_NOFOLLOW)
	}
	return blame(name, err)
}

// blame tells the failures to write a path that the Job caused from those of the host.
func blame(name string, err error) error {
	errno, _ := errors.AsType[unix.Errno](err)
	switch {
	case err == nil:
		return nil
	case errno == unix.ENOSPC || errno == unix.EDQUOT || errno == unix.EFBIG:
		return job.Invalid("disk", "%.200q does not fit the sandbox's disk: raise limits.disk (--disk), or mount it instead", name)
	case errno == unix.EISDIR:
		return job.Invalid("bad_input", "%.200q is a folder in the sandbox: give the file a path of its own", name)
	case errno == unix.ENOTDIR || errno == unix.EEXIST || errno == unix.ELOOP:
		return job.Invalid("bad_input", "%.200q cannot be a folder, since a file or a broken link is in its way: choose another path", name)
	case errno == unix.ENAMETOOLONG:
		return job.Invalid("bad_input", "%.200q is too long a path: choose a shorter one", name)
	}
	return fmt.Errorf("write %.200q: %w", name, err)
}
