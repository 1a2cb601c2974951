package overlay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/undo"
)

// bytesPerInode bounds the number of files by the quota. On tmpfs each costs the kernel memory that its size does not count.
const bytesPerInode = 4096

// Scratch is the file system that holds an upper dir.
type Scratch struct {
	// Bytes is the quota. With 0 there is none, and the upper dir is a plain folder in Dir.
	Bytes int64
	// Dir is a folder on disk for an ext4 file. With "" the scratch is a tmpfs.
	Dir string
	// Keep leaves the files in Dir, where a later Scratch finds them.
	Keep bool
}

// Enforceable reports whether the quota can be had. An ordinary user can mount no disk, and an overlay on tmpfs only from Linux 6.6.
func (s Scratch) Enforceable() bool {
	return !host.Rootless() || s.Dir == "" && tmpfsHasUserAttributes()
}

var tmpfsHasUserAttributes = sync.OnceValue(func() bool {
	fd, err := unix.MemfdCreate("probe", unix.MFD_CLOEXEC)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	_, err = unix.Fgetxattr(fd, "user.probe", nil)
	return errors.Is(err, unix.ENODATA)
})

// prepare does what needs no mount namespace. release must be called after mountAt, and last after the unmount.
func (s Scratch) prepare(last *undo.Stack) (mountAt func(target string) error, release func(), err error) {
	const flags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOATIME
	switch {
	case s.Dir == "":
		options := fmt.Sprintf("mode=755,size=%d,nr_inodes=%d", s.Bytes, s.Bytes/bytesPerInode)
		return func(target string) error { return mount("tmpfs", target, "tmpfs", flags, options) }, func() {}, nil
	case s.Bytes == 0:
		folder := filepath.Join(s.Dir, "files")
		if s.Keep {
			err = os.MkdirAll(folder, 0o755)
		} else {
			folder, err = os.MkdirTemp(s.Dir, "files")
			last.Add(func() error { return os.RemoveAll(folder) })
		}
		if err == nil {
			err = os.Chmod(folder, 0o755)
		}
		return func(target string) error { return mount(folder, target, "", unix.MS_BIND, "") }, func() {}, err
	}
	disk, err := s.openDisk()
	if err != nil {
		return nil, nil, err
	}
	defer disk.Close()
	device, err := attachLoop(disk)
	if err != nil {
		return nil, nil, fmt.Errorf("attach a loop device: %w: %s, or keep limits.disk to half of limits.memory", err, loopRemedy())
	}
	options := "noinit_itable,errors=remount-ro"
	if s.Keep {
		options += ",discard" // The loop device then punches what is deleted out of the host's file.
	} else {
		options += ",nobarrier"
	}
	return func(target string) error { return mount(device.Name(), target, "ext4", flags, options) }, func() { _ = device.Close() }, nil
}

// Format makes a kept scratch's disk ahead of its first mount, if it has one.
func (s Scratch) Format() error {
	if !s.Keep || !s.Enforceable() {
		return nil
	}
	disk, err := s.openDisk()
	if err != nil {
		return err
	}
	return disk.Close()
}

func (s Scratch) openDisk() (*os.File, error) {
	if !s.Keep {
		disk, err := os.CreateTemp(s.Dir, "disk")
		if err != nil {
			return nil, err
		}
		if err := errors.Join(os.Remove(disk.Name()), s.format(disk)); err != nil {
			return nil, errors.Join(err, disk.Close())
		}
		return disk, nil
	}
	disk, err := os.OpenFile(s.keptDisk(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// The lock lasts as long as a loop device has the file, so it waits for a dead owner's mount to go.
	err = unix.Flock(int(disk.Fd()), unix.LOCK_EX)
	if size, _ := disk.Seek(0, unix.SEEK_END); err == nil && size == 0 {
		err = s.format(disk)
	}
	if err != nil {
		return nil, errors.Join(err, disk.Close())
	}
	return disk, nil
}

func (s Scratch) format(disk *os.File) error {
	if err := disk.Truncate(s.Bytes); err != nil {
		return fmt.Errorf("make a disk of %d bytes: %w: lower limits.disk", s.Bytes, err)
	}
	features := "^resize_inode,sparse_super2,^has_journal"
	if s.Keep {
		features = "^resize_inode,sparse_super2,has_journal" // It must open whole after a crash.
	}
	program, err := exec.LookPath("mke2fs")
	if err != nil {
		program = "/sbin/mke2fs"
	}
	mke2fs := exec.CommandContext(context.Background(), program, "-q", "-F", "-t", "ext4", "-b", "4096", "-I", "256", "-i", fmt.Sprint(bytesPerInode),
		"-m", "0", "-O", features, "-E", "lazy_itable_init=1,lazy_journal_init=1,nodiscard,num_backup_sb=0", "/proc/self/fd/3")
	mke2fs.ExtraFiles, mke2fs.Env = []*os.File{disk}, []string{"LC_ALL=C"}
	output, err := mke2fs.CombinedOutput()
	switch {
	case errors.Is(err, os.ErrNotExist):
		return errors.New("mke2fs is not installed: install e2fsprogs, or keep limits.disk to half of limits.memory")
	case err != nil && !s.hostHasRoom():
		return fmt.Errorf("make the sandbox's disk in %s: %w: free some there", s.Dir, unix.ENOSPC)
	case err != nil:
		return fmt.Errorf("make the sandbox's disk: mke2fs: %w: %s", err, strings.Join(strings.Fields(string(output)), " "))
	}
	return nil
}
