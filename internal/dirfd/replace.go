package dirfd

import (
	"crypto/rand"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// PutFile has fill write a new file, called name in dir. What had that name is replaced once the file is whole, and is
// never opened: not if it is a link, a FIFO, or a second name of some other file.
func PutFile(dir int, name string, mode uint32, fill func(*os.File) error) error {
	return replace(dir, name, func(fresh string) error {
		fd, err := unix.Openat(dir, fresh, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), name)
		if err = errors.Join(fill(file), file.Close()); err != nil {
			_ = unix.Unlinkat(dir, fresh, 0) // The first error is the one to tell.
		}
		return err
	})
}

// PutLink is PutFile for a symbolic link.
func PutLink(dir int, name, target string) error {
	return replace(dir, name, func(fresh string) error { return unix.Symlinkat(target, dir, fresh) })
}

func replace(dir int, name string, create func(fresh string) error) error {
	if err := create(name); !errors.Is(err, unix.EEXIST) {
		return err
	}
	fresh := ".hutch-" + rand.Text() + ".tmp"
	if err := create(fresh); err != nil {
		return err
	}
	err := unix.Renameat(dir, fresh, dir, name)
	if err != nil {
		_ = unix.Unlinkat(dir, fresh, 0) // The first error is the one to tell.
	}
	return err
}
