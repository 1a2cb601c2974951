package dirfd

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// PutFile has fill write a new file, called name in dir. It gets that name once it is whole. What had the name is never
// opened: not if it is a link, a FIFO, or a second name of some other file.
func PutFile(dir int, name string, mode uint32, fill func(*os.File) error) error {
	return putFile(dir, name, mode, fill, false)
}

// PutSyncedFile is PutFile for a file whose content must be on disk before it has its name.
func PutSyncedFile(dir int, name string, mode uint32, fill func(*os.File) error) error {
	synced := func(file *os.File) error {
		if err := fill(file); err != nil {
			return err
		}
		return file.Sync()
	}
	// On btrfs, a file that had no name when it was synced is empty after a power cut.
	var system unix.Statfs_t
	return putFile(dir, name, mode, synced, unix.Fstatfs(dir, &system) != nil || system.Type == unix.BTRFS_SUPER_MAGIC)
}

func putFile(dir int, name string, mode uint32, fill func(*os.File) error, syncOnceLinked bool) error {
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
	link := func(fresh string) error {
		return unix.Linkat(unix.AT_FDCWD, Path(fd), dir, fresh, unix.AT_SYMLINK_FOLLOW)
	}
	switch err = fill(file); {
	case err != nil:
	case syncOnceLinked:
		err = renameOver(dir, name, func(fresh string) error { return cmp.Or(link(fresh), file.Sync()) })
	default:
		err = replace(dir, name, link)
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
