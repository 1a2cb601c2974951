package checkpoint

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/xattr"
)

// copyAttributes sets the mode after the owner, a change of which clears the setuid bit.
func copyAttributes(at place, from, to int, stat *unix.Stat_t) error {
	return errors.Join(unix.Fchown(to, int(stat.Uid), int(stat.Gid)), copyXattrs(from, to), unix.Fchmod(to, stat.Mode&0o7777), setTimes(at.to, at.name, stat))
}

func setTimes(dir int, name string, stat *unix.Stat_t) error {
	return unix.UtimesNanoAt(dir, name, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

// copySpecial copies a link, a FIFO or a socket. A sandbox has no device.
func copySpecial(at place, stat *unix.Stat_t) (err error) {
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		var target string
		if target, err = dirfd.Readlink(at.from, at.name); err == nil {
			err = unix.Symlinkat(target, at.to, at.name)
		}
	case unix.S_IFIFO, unix.S_IFSOCK:
		err = unix.Mknodat(at.to, at.name, stat.Mode&unix.S_IFMT, 0)
	default:
		err = unix.ENODEV
	}
	if err == nil {
		err = unix.Fchownat(at.to, at.name, int(stat.Uid), int(stat.Gid), unix.AT_SYMLINK_NOFOLLOW)
	}
	if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFLNK {
		err = unix.Fchmodat(at.to, at.name, stat.Mode&0o7777, 0)
	}
	if err != nil {
		return err
	}
	return setTimes(at.to, at.name, stat)
}

// copyXattrs also removes those that the copy had before, or has inherited.
func copyXattrs(from, to int) error {
	wanted, err := listXattrs(from)
	present, presentErr := listXattrs(to)
	err = errors.Join(err, presentErr)
	for _, name := range present {
		if !slices.Contains(wanted, name) {
			err = errors.Join(err, unix.Fremovexattr(to, name))
		}
	}
	for _, name := range wanted {
		value, readErr := xattr.Value(from, name)
		if err = errors.Join(err, readErr); readErr == nil {
			err = errors.Join(err, unix.Fsetxattr(to, name, value, 0))
		}
	}
	return err
}

// listXattrs names those that a job can set, but none that overlayfs would obey.
func listXattrs(fd int) ([]string, error) {
	names, err := xattr.Names(fd)
	return slices.DeleteFunc(names, func(name string) bool {
		return strings.HasPrefix(name, "user.overlay.") || !strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "system.posix_acl_")
	}), err
}
