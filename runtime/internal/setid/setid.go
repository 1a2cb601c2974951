// Package setid keeps a job from rewriting the setuid, setgid and file-capability files of a writable mount.
//
// The kernel takes those privileges from a file that is written, but not from one that is changed through a shared
// mapping. So each such file is covered with a read-only mount of itself, which cannot be linked, renamed or removed.
package setid

import (
	"errors"
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/internal/guest"
)

// Protect covers the privileged files of source, which g has just mounted writable on target. It reads source's
// folders once, and returns a warning if it covered anything.
func Protect(g *guest.Guest, source *os.File, target string) (warnings []string, err error) {
	found, err := find(source)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	covered := map[string]bool{}
	for i, relative := range found {
		if found[i], err = coverNearest(g, source, target, relative, covered); err != nil {
			return nil, fmt.Errorf("keep the setuid or setgid file %.200q read-only: %w", relative, err)
		}
	}
	what := fmt.Sprintf("%.200q is", path.Join(target, found[0]))
	if len(covered) > 1 {
		what = fmt.Sprintf("%.200q and %d more are", path.Join(target, found[0]), len(covered)-1)
	}
	return []string{what + " read-only, so that the job cannot rewrite a file that is setuid or setgid or has capabilities"}, nil
}

// coverNearest covers relative or, if the guest cannot reach that, the nearest folder above that it can.
func coverNearest(g *guest.Guest, source *os.File, target, relative string, covered map[string]bool) (string, error) {
	for ; !covered[relative]; relative = path.Dir(relative) {
		err := cover(g, source, target, relative)
		if err == nil {
			covered[relative] = true
			break
		}
		if relative == "." || !errors.Is(err, unix.EACCES) && !errors.Is(err, unix.ENAMETOOLONG) {
			return "", err
		}
	}
	return relative, nil
}

func cover(g *guest.Guest, source *os.File, target, relative string) error {
	inside := path.Join(target, relative)
	if len(inside) >= unix.PathMax {
		return unix.ENAMETOOLONG
	}
	fd := int(source.Fd())
	if relative != "." {
		var err error
		if fd, err = dirfd.Open(fd, relative, unix.O_PATH); err != nil {
			return err
		}
		defer unix.Close(fd)
	}
	var system unix.Statfs_t
	if err := unix.Fstatfs(fd, &system); err != nil {
		return err
	}
	// A remount drops the flags that it does not repeat.
	flags := unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV
	if system.Flags&unix.ST_NOEXEC != 0 {
		flags |= unix.MS_NOEXEC
	}
	// The bind is not recursive, since the mounts below a folder would stay writable.
	return g.Mount(
		guest.Action{Kind: guest.Mount, Source: inside, Target: inside, Flags: unix.MS_BIND},
		guest.Action{Kind: guest.Mount, Target: inside, Flags: flags},
	)
}
