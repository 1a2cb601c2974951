package engine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/setid"
	"github.com/hutch/hutch/runtime/job"
)

// attachMounts goes by path, so that a mount comes before those inside it.
func (s *Sandbox) attachMounts() error {
	for _, mount := range slices.SortedFunc(slices.Values(s.opening.Mounts), func(a, b job.Mount) int { return cmp.Compare(a.Path, b.Path) }) {
		mount.Path = filepath.Clean(mount.Path)
		if err := s.attach(mount); errors.Is(err, guest.ErrGone) {
			return err
		} else if err != nil {
			return job.Invalid("bad_mount", "cannot mount %.200q on %.200q: %v: check both paths", mount.Source, mount.Path, err)
		}
	}
	return nil
}

func (s *Sandbox) attach(mount job.Mount) error {
	o := s.opening
	var (
		hostTree *os.File
		mapped   bool
	)
	absolute, err := filepath.Abs(mount.Source)
	if err != nil {
		return err
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC}
	if o.pathsChecked || s.keep != nil && s.keep.Resume {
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
	if hostTree, mapped, err = overlay.HostTree(source, o.id(), mount.Writable); err != nil {
		return err
	}
	defer hostTree.Close()
	if !mapped && mount.Writable {
		s.warnings = append(s.warnings, fmt.Sprintf("the owner of %q cannot be mapped here, so the job can write there only what any user can", mount.Source))
	}
	if err := s.makeMountPoint(mount.Path, info.IsDir()); err != nil {
		return err
	}
	if err := s.guest.Mount(guest.Action{Kind: guest.Attach, Target: mount.Path, Tree: hostTree}); err != nil || !mount.Writable {
		return err
	}
	warnings, err := setid.Protect(s.guest, source, mount.Path)
	s.warnings = append(s.warnings, warnings...)
	return err
}

func (s *Sandbox) makeMountPoint(path string, isDir bool) error {
	s.hidden = append(s.hidden, path)
	switch {
	case s.files().Exists(path):
		return nil
	case isDir:
		return s.writer(s.opening).MkdirAll(path)
	}
	return s.writer(s.opening).WriteFile(path, nil, 0o644)
}

// mounted reports whether one of the job's mounts covers path.
func (s *Sandbox) mounted(path string) bool {
	return slices.ContainsFunc(s.opening.Mounts, func(mount job.Mount) bool { return within(path, filepath.Clean(mount.Path)) })
}

func within(path, dir string) bool { return dir == "/" || strings.HasPrefix(path+"/", dir+"/") }
