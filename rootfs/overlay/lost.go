package overlay

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A kept disk that has lost a write gets the second name. Renaming, unlike a file that says so, works on a full disk.
const diskName, lostDiskName = "disk.ext4", "disk.lost-writes.ext4"

// errLostWrites is the error of a scratch whose files may differ from what was written to them.
var errLostWrites = fmt.Errorf("the host could not store the sandbox's files, so they cannot be trusted (%w): "+
	"free space under $HUTCH_HOME, and use a new sandbox", unix.ENOSPC)

// Sync returns an error unless all that was written is whole. When the host's disk fills under a sparse file, writes
// succeed and their data is lost. Only a sync tells, and only once.
func (r *Root) Sync() error {
	if r.scratch.Dir == "" || r.lost {
		return r.Intact()
	}
	err := unix.Syncfs(int(r.Upper.Fd()))
	if err == nil || r.scratch.Bytes == 0 {
		return os.NewSyscallError("sync the sandbox's files", err)
	}
	if r.lost = true; r.scratch.Keep {
		_ = os.Rename(filepath.Join(r.scratch.Dir, diskName), filepath.Join(r.scratch.Dir, lostDiskName)) // Nothing else is left to try.
	}
	return errLostWrites
}

// Intact returns an error if a Sync has ever found a loss, in this process or an earlier one.
func (r *Root) Intact() error {
	if r.lost {
		return errLostWrites
	}
	return nil
}

func (s Scratch) hasLostWrites() bool {
	return s.Keep && unix.Access(filepath.Join(s.Dir, lostDiskName), unix.F_OK) == nil
}

func (s Scratch) keptDisk() string {
	if s.hasLostWrites() {
		return filepath.Join(s.Dir, lostDiskName)
	}
	return filepath.Join(s.Dir, diskName)
}
