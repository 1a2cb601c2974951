package dirfd

import (
	"crypto/rand"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// PutFile has fill write a new file, called name in dir. It gets that name once it is whole. What had the name is never
// opened: not if it is a link, a FIFO, or a second name of some other file.
func PutFile(dir int, name string, mode uint32, fill func(*os.File) error) error {
	fd, err := unix.Openat(dir, ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, mode)
	if errors.Is(err, unix.EOPNOTSUPP) { // As on NFS. A kill then leaves the temporary name.
		return renameOver(dir, name, func(fresh string) error {
			fd, err := unix.Openat(dir, fresh, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
			if err != nil {
				return err
			}
			file := os.NewFile(uintptr(fd), name)
			return errors.Join(fill(file), file.Close())
		})
	} else if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	if err = fill(file); err == nil {
		err = replace(dir, name, func(fresh string) error {
			return unix.Linkat(unix.AT_FDCWD, Path(fd), dir, fresh, unix.AT_SYMLINK_FOLLOW)
		})
	}
	return errors.Join(err, file.Close())
}

// PutLink is PutFile for a symbolic link.
func PutLink(dir int, name, target string) error {
	return replace(dir, name, func(fresh string) error { return unix.Symlinkat(target, dir, fresh) })
}

func replace(dir int, name string, create func(fresh string) error) error {
	if err := create(name); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return renameOver(dir, name, create)
}

func renameOver(dir int, name string, create func(fresh string) error) error {
	fresh := ".hutch-" + rand.Text() + ".tmp"
	err := create(fresh)
	if err == nil {
		err = unix.Renameat(dir, fresh, dir, name)
	}
	if err != nil {
		_ = unix.Unlinkat(dir, fresh, 0) // The first error is the one to tell.
	}
	return err
}
