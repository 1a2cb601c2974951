package setid

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
)

// mostCovers keeps a sandbox far below the kernel's limit of 100,000 mounts.
const mostCovers = 10_000

var errTooMany = fmt.Errorf("it holds more than %d setuid or setgid files, and each must be kept read-only: "+
	"clear the bits with \"chmod ug-s\", mount it read-only, or copy it", mostCovers)

// finder gathers the paths that need a cover, relative to the source.
type finder struct{ found []string }

// find returns the privileged files at or below source, and the folders that may hide one.
func find(source *os.File) ([]string, error) {
	var (
		f    finder
		stat unix.Stat_t
		fd   = int(source.Fd())
	)
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		err := f.folder(fd, ".", ".")
		return f.found, err
	}
	if _, err := unix.Getxattr(dirfd.Path(fd), capabilityAttribute, nil); privileged(&stat, err) {
		return []string{"."}, nil
	}
	return nil, nil
}

func (f *finder) add(relative string) error {
	if len(f.found) == mostCovers {
		return errTooMany
	}
	f.found = append(f.found, relative)
	return nil
}

func (f *finder) folder(parent int, name, relative string) error {
	// This also bounds the depth, and with it the open descriptors.
	if len(relative) >= unix.PathMax {
		return f.add(relative)
	}
	fd, err := unix.Openat(parent, name, dirfd.DirFlags, 0)
	if err != nil {
		return f.unlisted(parent, name, relative)
	}
	dir := os.NewFile(uintptr(fd), relative)
	defer dir.Close()
	for {
		entries, err := dir.ReadDir(1024)
		for _, entry := range entries {
			if err := f.entry(fd, entry, relative); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) || errors.Is(err, unix.ENOENT) {
			return nil
		} else if err != nil {
			return f.add(relative)
		}
	}
}

// unlisted covers a folder that hutch cannot list but that a job, which is never its owner then, could enter.
func (f *finder) unlisted(parent int, name, relative string) error {
	var stat unix.Stat_t
	if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil //nolint:nilerr // It has gone, or is no folder.
	}
	if stat.Mode&(unix.S_IXGRP|unix.S_IXOTH) == 0 && unix.Faccessat(parent, name, unix.X_OK, unix.AT_EACCESS) != nil {
		return nil //nolint:nilerr // No job can enter it.
	}
	return f.add(relative)
}

func (f *finder) entry(dir int, entry fs.DirEntry, parent string) error {
	name := entry.Name()
	if entry.IsDir() {
		return f.folder(dir, name, path.Join(parent, name))
	}
	var stat unix.Stat_t
	if !entry.Type().IsRegular() || unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return nil //nolint:nilerr // It has gone, or cannot be run.
	}
	if _, err := unix.Lgetxattr(dirfd.Path(dir)+"/"+name, capabilityAttribute, nil); privileged(&stat, err) {
		return f.add(path.Join(parent, name))
	}
	return nil
}

const capabilityAttribute = "security.capability"

// privileged takes the outcome of reading capabilityAttribute, which is EOVERFLOW for another user namespace's.
// A file that nobody may execute counts too: its owner can change that with an ACL, and keep the bits.
func privileged(stat *unix.Stat_t, capabilities error) bool {
	return stat.Mode&unix.S_IFMT == unix.S_IFREG &&
		(stat.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 || capabilities == nil || errors.Is(capabilities, unix.EOVERFLOW))
}
