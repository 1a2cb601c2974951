package changes

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"os"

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

// protectMappings makes the next write through a mapping that exists already move the file's ctime, and reports
// whether it could. Writing a page back makes it read-only in every process, and the next fault sets the times.
func protectMappings(file *os.File) bool {
	// The kernel grants a read lease only if nobody has the file open or mapped for writing. Closing the file ends it.
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
		return true
	}
	return unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT) == nil
}
