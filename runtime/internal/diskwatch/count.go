package diskwatch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
)

// leastEntry is what any name counts for, so that the limit bounds the number of files too, as a quota does.
const leastEntry = 4096

// anchorLevels bounds the names in the path by which a folder is opened.
const anchorLevels = 32

var errTooMany = errors.New("there are too many files for a quick count")

// A count adds up the blocks of files, each once. Holes are free.
type count struct {
	bytes int64
	// left is how many more entries it may look at.
	left int
	// seen holds the files that have several names.
	seen map[uint64]bool
}

func (c *count) add(stat *unix.Stat_t) {
	if stat.Nlink != 1 && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		if c.seen[stat.Ino] {
			c.bytes += leastEntry
			return
		}
		c.seen[stat.Ino] = true
	}
	c.bytes += max(stat.Blocks*512, leastEntry)
}

// folders counts all that is below top.
func (c *count) folders(top *os.File) error { return c.descend(top, []byte("."), 0) }

// descend opens each folder by its path from an anchor, and takes a new anchor when that gets long. So few are open
// however deep they are nested. Climbing through ".." would have the kernel walk to the top of a bind mount each time.
func (c *count) descend(anchor *os.File, path []byte, levels int) error {
	fd, err := dirfd.Open(int(anchor.Fd()), string(path), unix.O_RDONLY|unix.O_DIRECTORY)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil // It has gone.
	} else if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), "folder")
	inner, err := c.entries(dir)
	if levels == anchorLevels || len(path) >= unix.PathMax-2*unix.NAME_MAX {
		anchor, path, levels = dir, []byte("."), 0
		defer dir.Close()
	} else {
		_ = dir.Close()
	}
	for _, name := range inner {
		if err := c.descend(anchor, append(append(path, '/'), name...), levels+1); err != nil {
			return err
		}
	}
	return err
}

// entries counts what is directly in dir, and returns the names of the folders among that.
func (c *count) entries(dir *os.File) (inner []string, err error) {
	for {
		names, err := dir.Readdirnames(256)
		if len(names) == 0 {
			if errors.Is(err, io.EOF) || errors.Is(err, unix.ENOENT) {
				err = nil
			}
			return inner, err
		}
		if c.left -= len(names); c.left < 0 {
			return nil, errTooMany
		}
		for _, name := range names {
			var stat unix.Stat_t
			if unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
				continue // It has gone.
			}
			if c.add(&stat); stat.Mode&unix.S_IFMT == unix.S_IFDIR {
				inner = append(inner, name)
			}
		}
	}
}

// deleted counts the files of the overlay that have no name left, but that these processes hold open.
func (c *count) deleted(pids []int) error {
	held := map[uint64]bool{}
	for _, pid := range pids {
		paths := descriptors(pid)
		if c.left -= len(paths); c.left < 0 {
			return errTooMany
		}
		for _, path := range paths {
			var stat unix.Stat_t
			var system unix.Statfs_t
			if unix.Stat(path, &stat) == nil && stat.Nlink == 0 && !held[stat.Ino] &&
				unix.Statfs(path, &system) == nil && system.Type == unix.OVERLAYFS_SUPER_MAGIC {
				held[stat.Ino] = true
				c.bytes += max(stat.Blocks*512, leastEntry)
			}
		}
	}
	return nil
}

// descriptors returns the paths of a process's. Once its first thread has exited, only the others show them.
func descriptors(pid int) []string {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // Only a bad pattern fails.
	if paths == nil {
		paths, _ = filepath.Glob(fmt.Sprintf("/proc/%d/task/*/fd/*", pid))
	}
	return paths
}

// free is what the host's file system has left.
type free struct{ bytes, inodes int64 }

func freeAround(dir *os.File) free {
	var system unix.Statfs_t
	_ = unix.Fstatfs(int(dir.Fd()), &system)
	return free{int64(system.Bavail) * system.Bsize, int64(system.Ffree)}
}

// takenSince is the most that the sandbox's files can have grown, unless something else on the host has freed some.
func (f free) takenSince(before free) int64 {
	return max(before.bytes-f.bytes, 0) + max(before.inodes-f.inodes, 0)*leastEntry
}
