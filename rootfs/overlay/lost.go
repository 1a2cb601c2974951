package overlay

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
)

const (
	// A kept disk that has lost a write gets the second name. Renaming, unlike a file that says so, works on a full disk.
	diskName, lostDiskName = "disk.ext4", "disk.lost-writes.ext4"
	// syncedName is an empty file beside it, whose time is that of the last sync that succeeded.
	syncedName = "synced"
	// roomToRecover is what the host must have free before such a disk is used again.
	roomToRecover = 4 << 20
)

// errLostWrites is the error of a scratch whose files may differ from what was written to them.
var errLostWrites = fmt.Errorf("the host could not store the sandbox's latest writes (%w): "+
	"free space under $HUTCH_HOME, and run the job or step again", unix.ENOSPC)

// Sync returns an error unless all that was written is whole. When the host's disk fills under a sparse file, writes
// succeed and their data is lost. Only a sync tells, and only once.
func (r *Root) Sync() error {
	if r.scratch.Dir == "" || r.lost.Load() {
		return r.Intact()
	}
	var began unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &began) // It is the clock of files' times.
	err := unix.Syncfs(int(r.Upper.Fd()))
	if err == nil && r.scratch.Keep {
		_ = unix.UtimesNano(r.scratch.path(syncedName), []unix.Timespec{began, began}) // An older time only makes more files doubtful.
	}
	if err == nil || r.scratch.Bytes == 0 {
		return os.NewSyscallError("sync the sandbox's files", err)
	}
	if r.lost.Store(true); r.scratch.Keep {
		_ = os.Rename(r.scratch.path(diskName), r.scratch.path(lostDiskName)) // Nothing else is left to try.
	}
	return errLostWrites
}

// Intact returns an error if a Sync has found a loss, in this process or an earlier one, and no Mount has recovered.
func (r *Root) Intact() error {
	if r.lost.Load() {
		return errLostWrites
	}
	return nil
}

// Recoverable reports whether the root has lost writes and the host has room again, so that mounting it anew mends it.
func (r *Root) Recoverable() bool { return r.lost.Load() && r.scratch.Keep && r.scratch.hostHasRoom() }

// recoverKept takes a kept disk that was just mounted back into use. Its journal has made the file system whole again,
// so only files that were written after the last sync may lack data.
func (r *Root) recoverKept() error {
	var synced time.Time
	if info, err := os.Stat(r.scratch.path(syncedName)); err == nil {
		synced = info.ModTime()
	} else if err := os.WriteFile(r.scratch.path(syncedName), nil, 0o600); err == nil {
		_ = os.Chtimes(r.scratch.path(syncedName), time.Unix(1, 0), time.Unix(1, 0)) // The next sync sets it.
	}
	if !r.Recoverable() {
		return nil
	}
	upper, err := os.OpenRoot(dirfd.Path(r.Upper.Fd()))
	if err != nil {
		return err
	}
	defer upper.Close()
	r.Doubtful = doubtfulFiles(upper.FS(), synced)
	if err := os.Rename(r.scratch.path(lostDiskName), r.scratch.path(diskName)); err != nil {
		return err
	}
	r.lost.Store(false)
	return nil
}

// Doubtful tells of the files that may have zeros in place of lost data.
type Doubtful struct {
	Count int
	// First holds the paths of the first few.
	First []string
}

func doubtfulFiles(upper fs.FS, synced time.Time) (found Doubtful) {
	const named = 10
	_ = fs.WalkDir(upper, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && len(path) < unix.PathMax {
			if !entry.Type().IsRegular() {
				return nil
			}
			if info, err := entry.Info(); err == nil && (info.Size() == 0 || !time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()).After(synced)) {
				return nil
			}
		}
		if found.Count++; found.Count <= named {
			found.First = append(found.First, "/"+path)
		}
		if entry != nil && entry.IsDir() {
			return fs.SkipDir // It stands for what is in it.
		}
		return nil
	})
	return found
}

func (s Scratch) path(name string) string { return filepath.Join(s.Dir, name) }

func (s Scratch) hostHasRoom() bool {
	var host unix.Statfs_t
	return unix.Statfs(s.Dir, &host) == nil && int64(host.Bavail)*host.Bsize >= roomToRecover
}

func (s Scratch) hasLostWrites() bool {
	return s.Keep && unix.Access(s.path(lostDiskName), unix.F_OK) == nil
}

func (s Scratch) keptDisk() string {
	if s.hasLostWrites() {
		return s.path(lostDiskName)
	}
	return s.path(diskName)
}
