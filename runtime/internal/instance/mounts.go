package instance

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/setid"
	"github.com/hutch/hutch/runtime/job"
)

// attachMounts goes by path, so that a mount comes before those inside it.
func (i *Instance) attachMounts() error {
	byPath := func(a, b job.Mount) int { return cmp.Compare(filepath.Clean(a.Path), filepath.Clean(b.Path)) }
	for _, mount := range slices.SortedFunc(slices.Values(i.Spec.Mounts), byPath) {
		mount.Path = filepath.Clean(mount.Path)
		owner, err := i.Account(i.Spec.User)
		if err != nil {
			return err
		}
		if err := i.attach(mount, owner); errors.Is(err, guest.ErrGone) {
			return err
		} else if err != nil {
			return job.Invalid("bad_mount", "cannot mount %.200q on %.200q: %v: check both paths", mount.Source, mount.Path, err)
		}
	}
	return nil
}

func (i *Instance) attach(mount job.Mount, owner Account) error {
	var (
		hostTree *os.File
		mapped   bool
	)
	absolute, err := filepath.Abs(mount.Source)
	if err != nil {
		return err
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC}
	if i.Spec.NoSymlinks {
		how.Resolve = unix.RESOLVE_NO_SYMLINKS
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, absolute, &how)
	if err != nil {
		return err
	}
	source := os.NewFile(uintptr(fd), absolute)
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if hostTree, mapped, err = overlay.HostTree(source, owner.UID, owner.GID, mount.Writable); err != nil {
		return err
	}
	defer hostTree.Close()
	if !mapped && mount.Writable {
		i.Warnings = append(i.Warnings, fmt.Sprintf("the owner of %q cannot be mapped here, so the job can write there only what any user can", mount.Source))
	}
	if err := i.makeMountPoint(mount.Path, info.IsDir(), owner); err != nil {
		return err
	}
	if err := i.Guest.Mount(guest.Action{Kind: guest.Attach, Target: mount.Path, Tree: hostTree}); err != nil || !mount.Writable {
		return err
	}
	warnings, err := setid.Protect(i.Guest, source, mount.Path)
	i.Warnings = append(i.Warnings, warnings...)
	return err
}

func (i *Instance) makeMountPoint(path string, isDir bool, owner Account) error {
	i.Written = append(i.Written, path)
	switch {
	case i.Files().Exists(path):
		return nil
	case isDir:
		return i.Writer(owner).MkdirAll(path)
	}
	return i.Writer(owner).WriteFile(path, nil, 0o644)
}
