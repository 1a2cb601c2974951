package overlay

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// restrictByRemounts returns a private copy of a detached tree, with flags added to each of its mounts. Before
// mount_setattr, which came with Linux 5.12, only a mount that is attached can be changed, and only one at a time.
func restrictByRemounts(tree *os.File, flags uintptr) (restricted *os.File, err error) {
	const target = stageDir + "/tree"
	info, err := tree.Stat()
	if err != nil {
		return nil, err
	}
	stage, err := NewStage(nil, nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stage.Close()) }()
	err = stage.Do(func() (err error) {
		if info.IsDir() {
			err = os.Mkdir(target, 0o755)
		} else {
			err = os.WriteFile(target, nil, 0o644)
		}
		if err != nil {
			return err
		}
		if err := attach(tree, target); err != nil {
			return err
		}
		if err := remountAll(target, flags); err != nil {
			return err
		}
		attached, err := os.OpenFile(target, unix.O_PATH, 0)
		if err != nil {
			return err
		}
		defer attached.Close()
		restricted, err = cloneTree(attached, unix.AT_RECURSIVE)
		return err
	})
	return restricted, err
}

func remountAll(target string, flags uintptr) error {
	if err := mount("", target, "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(target))
	if err != nil {
		return err
	}
	for _, m := range mounts {
		// A remount drops the flags that it does not name.
		var fs unix.Statfs_t
		if err := unix.Statfs(m.Mountpoint, &fs); err != nil {
			return &os.PathError{Op: "statfs", Path: m.Mountpoint, Err: err}
		}
		kept := uintptr(fs.Flags) & (unix.ST_RDONLY | unix.ST_NOEXEC)
		if err := mount("", m.Mountpoint, "", unix.MS_BIND|unix.MS_REMOUNT|flags|kept, ""); err != nil {
			return err
		}
	}
	// A path may have led elsewhere, if another mount covers it or somebody has renamed a folder meanwhile.
	mounts, err = mountinfo.GetMounts(mountinfo.PrefixFilter(target))
	for _, m := range mounts {
		options := strings.Split(m.Options, ",")
		for flag, name := range map[uintptr]string{unix.MS_RDONLY: "ro", unix.MS_NOSUID: "nosuid", unix.MS_NODEV: "nodev"} {
			if flags&flag != 0 && !slices.Contains(options, name) {
				return fmt.Errorf("before Linux 5.12 the covered mount at .%s cannot be made %s", strings.TrimPrefix(m.Mountpoint, target), name)
			}
		}
	}
	return err
}
