package diskwatch

import (
	"errors"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// leastEntry is what any name counts for, so that the limit bounds the number of files too, as a quota does.
const leastEntry = 4096

var (
	errTooMany = errors.New("there are too many files for a quick count")
	errMoved   = errors.New("a folder was moved during the count")
)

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
func (c *count) folders(top *os.File) error {
	dir, err := openIn(top, ".")
	if err != nil {
		return err
	}
	dir, err = c.descend(dir)
	_ = dir.Close()
	return err
}

// descend has one folder open at a time, however deep they are nested. It takes dir over, and returns a folder for the
// caller to close: unless there is an error, the same one.
func (c *count) descend(dir *os.File) (_ *os.File, err error) {
	var own unix.Stat_t
	if err := unix.Fstat(int(dir.Fd()), &own); err != nil {
		return dir, err
	}
	inner, err := c.entries(dir)
	if err != nil {
		return dir, err
	}
	for _, name := range inner {
		child, err := openIn(dir, name)
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
			continue
		} else if err != nil {
			return dir, err
		}
		_ = dir.Close()
		if child, err = c.descend(child); err != nil {
			return child, err
		}
		if dir, err = openIn(child, ".."); err != nil {
			return child, err
		}
		_ = child.Close()
		var reached unix.Stat_t
		if unix.Fstat(int(dir.Fd()), &reached) != nil || reached.Ino != own.Ino {
			return dir, errMoved
		}
	}
	return dir, nil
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
		dir, err := os.Open("/proc/" + strconv.Itoa(pid) + "/fd")
		if err != nil {
			continue // It has ended.
		}
		numbers, _ := dir.Readdirnames(0)
		_ = dir.Close()
		if c.left -= len(numbers); c.left < 0 {
			return errTooMany
		}
		for _, number := range numbers {
			var stat unix.Stat_t
			var system unix.Statfs_t
			path := dir.Name() + "/" + number
			if unix.Stat(path, &stat) == nil && stat.Nlink == 0 && !held[stat.Ino] &&
				unix.Statfs(path, &system) == nil && system.Type == unix.OVERLAYFS_SUPER_MAGIC {
				held[stat.Ino] = true
				c.bytes += max(stat.Blocks*512, leastEntry)
			}
		}
	}
	return nil
}

func openIn(dir *os.File, name string) (*os.File, error) {
	fd, err := unix.Openat(int(dir.Fd()), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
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
