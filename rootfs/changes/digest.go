package changes

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
)

var zeroBlock [dirfd.BlockSize]byte

// digestOf hashes each block that is not all zeros, with its offset. So a huge sparse file costs next to nothing,
// and a hole equals the zeros that it stands for.
func digestOf(ctx context.Context, file *os.File, size int64) (digest Digest, err error) {
	sum := sha256.New()
	var position [8]byte
	err = dirfd.ReadData(ctx, file, size, func(offset int64, piece []byte) error {
		for start := 0; start < len(piece); start += dirfd.BlockSize {
			block := piece[start:min(start+dirfd.BlockSize, len(piece))]
			if !bytes.Equal(block, zeroBlock[:len(block)]) {
				binary.LittleEndian.PutUint64(position[:], uint64(offset)+uint64(start))
				sum.Write(position[:])
				sum.Write(block)
			}
		}
		return nil
	})
	sum.Sum(digest[:0])
	return digest, err
}

// settledBefore returns the time, in nanoseconds, before which a file's ctime must lie to be sure to move with the
// next write. No job can set a ctime, but there are two ways for a write to leave it as it is:
//
//   - It falls in the same tick of the kernel's coarse clock as the write before.
//   - It goes through a shared mapping. tmpfs need never notice that, so there no time is early enough. The disk file
//     systems notice the first write to each clean page: see protectMappings.
func settledBefore(upper int) int64 {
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

// tickEnd returns the last moment at which a write may get this ctime. ext4 with small inodes keeps whole seconds.
func tickEnd(ctime int64) int64 {
	if ctime%int64(time.Second) == 0 {
		return ctime + int64(time.Second)
	}
	return ctime
}

// protectMappings makes the next write through a mapping that exists already move the file's ctime, and reports
// whether it could. Writing a page back makes it read-only in every process, and the next fault sets the times.
func protectMappings(file *os.File) bool {
	// The kernel grants a read lease only if nobody has the file open or mapped for writing. Closing the file ends it.
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
		return true
	}
	return unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT) == nil
}
