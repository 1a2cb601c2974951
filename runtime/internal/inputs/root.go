package inputs

import (
	"errors"
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/job"
)

const (
	fileMode = 0o644
	dirMode  = 0o755
	// stagingName is where, at the top of the root, an atomic Writer builds each file.
	stagingName = ".hutch-input"
)

func (w Writer) owner() int { return host.SandboxIDBase() + w.UID }

func (w Writer) group() int { return host.SandboxIDBase() + w.GID }

// lookUpDir opens a folder as the sandbox would find it: no link and no ".." leads out of the root.
func (w Writer) lookUpDir(name string) (int, error) {
	return w.Root.Descriptor(name, unix.O_RDONLY|unix.O_DIRECTORY)
}

// ClearStaging removes what an atomic Writer left when it was killed.
func ClearStaging(root inroot.Root) error { return root.RemoveAll("/" + stagingName) }

// place has create make something that is then called name in dir. Unless flags say otherwise it replaces what is
// there, which is never opened.
func (w Writer) place(dir int, name string, flags uint, create func(dir int, name string) error) error {
	if !w.Atomic {
		err := create(dir, name)
		if errors.Is(err, unix.EEXIST) && flags == 0 {
			if err = unix.Unlinkat(dir, name, 0); err == nil {
				err = create(dir, name)
			}
		}
		return err
	}
	top := int(w.Root.Dir.Fd())
	err := create(top, stagingName)
	if errors.Is(err, unix.EEXIST) && ClearStaging(w.Root) == nil {
		err = create(top, stagingName)
	}
	if err == nil {
		err = unix.Renameat2(top, stagingName, dir, name, flags)
	}
	if err != nil {
		_ = ClearStaging(w.Root) // The first error is the one to tell.
	}
	return err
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
	err = w.place(parent, path.Base(name), unix.RENAME_NOREPLACE, func(parent int, name string) error {
		if err := unix.Mkdirat(parent, name, 0o700); err != nil {
			return err
		}
		made, err := unix.Openat(parent, name, dirfd.DirFlags, 0)
		if err != nil {
			return err
		}
		defer unix.Close(made)
		return w.own(made, mode)
	})
	if err == nil {
		dir, err = unix.Openat(parent, path.Base(name), dirfd.DirFlags, 0)
	}
	return dir, blame(name, err)
}

// own sets the mode last, since a change of owner clears the setuid bit.
func (w Writer) own(fd int, mode uint32) error {
	if err := unix.Fchown(fd, w.owner(), w.group()); err != nil {
		return err
	}
	return unix.Fchmod(fd, mode)
}

// A modeChoice gives a file's mode.
type modeChoice struct {
	bits uint32
	// keepsOld means that bits is only for a file that is new.
	keepsOld bool
}

func (w Writer) putFile(name string, mode modeChoice, fill func(*os.File) error) error {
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
func (w Writer) putFileIn(dir int, name string, mode modeChoice, fill func(*os.File) error) error {
	var old unix.Stat_t
	if mode.keepsOld && unix.Fstatat(dir, path.Base(name), &old, unix.AT_SYMLINK_NOFOLLOW) == nil && old.Mode&unix.S_IFMT == unix.S_IFREG {
		mode.bits = old.Mode & 0o777 // As any write does, this one drops setuid and setgid.
	}
	return blame(name, w.place(dir, path.Base(name), 0, func(dir int, name string) error {
		fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), name)
		if err = fill(file); err == nil {
			err = w.own(fd, mode.bits)
		}
		return errors.Join(err, file.Close())
	}))
}

func (w Writer) putLinkIn(dir int, name, target string) error {
	return blame(name, w.place(dir, path.Base(name), 0, func(dir int, name string) error {
		if err := unix.Symlinkat(target, dir, name); err != nil {
			return err
		}
		return unix.Fchownat(dir, name, w.owner(), w.group(), unix.AT_SYMLINK_NOFOLLOW)
	}))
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
