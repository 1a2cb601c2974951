// Package upperdir reads what overlayfs notes in an upper dir, and knows how far the times of its files can be trusted.
package upperdir

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

// IsWhiteout reports whether stat is of overlayfs's mark for a deleted name.
func IsWhiteout(stat *unix.Stat_t) bool {
	return stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == 0
}

// RedirectOf returns where the layers below have an open folder that was renamed: an absolute path, or its former name.
// For any other folder it returns "".
func RedirectOf(dir int) (string, error) {
	if host.Rootless() {
		return "", nil
	}
	var value [unix.PathMax]byte
	n, err := unix.Fgetxattr(dir, host.OverlayXattrPrefix()+"redirect", value[:])
	if errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP) {
		return "", nil
	}
	return string(value[:max(n, 0)]), err
}

// IsOpaque reports whether an open folder hides those of its name in the layers below.
func IsOpaque(dir int) (bool, error) {
	var value [1]byte
	n, err := unix.Fgetxattr(dir, host.OverlayXattrPrefix()+"opaque", value[:])
	switch err {
	case nil:
		return n == 1 && value[0] == 'y', nil
	case unix.ENODATA, unix.ENOTSUP, unix.ERANGE:
		return false, nil
	}
	return false, err
}

// SettledBefore returns the time, in nanoseconds, before which a file's ctime must lie to be sure to move with the
// next write. No job can set a ctime, but there are two ways for a write to leave it as it is:
//
//   - It falls in the same tick of the kernel's coarse clock as the write before.
//   - It goes through a shared mapping. tmpfs need never notice that, so there no time is early enough. The disk file
//     systems notice the first write to each clean page, so the caller must have
//     the pages written back.
func SettledBefore(upper int) int64 {
	var fs unix.Statfs_t
	var now unix.Timespec
	if unix.Fstatfs(upper, &fs) != nil || unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) != nil {
		return 0
	}
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC:
		return now.Nano()
	}
	return 0
}

// TickEnd returns the last moment at which a write may get this ctime. ext4 with small inodes keeps whole seconds.
func TickEnd(ctime int64) int64 {
	if ctime%int64(time.Second) == 0 {
		return ctime + int64(time.Second)
	}
	return ctime
}
