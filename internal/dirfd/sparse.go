package dirfd

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// BlockSize divides the offset of every piece that ReadData passes on.
const BlockSize = 4096

const pieceSize = 64 * BlockSize

var pieces = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// ReadData passes the first size bytes of file to use, piece by piece, and leaves out holes. So its cost follows the
// space that the file takes, which a quota bounds, and not its length, which nothing does.
func ReadData(ctx context.Context, file *os.File, size int64, use func(offset int64, piece []byte) error) error {
	buffer := pieces.Get().(*[pieceSize]byte)
	defer pieces.Put(buffer)
	for offset, end := int64(0), int64(0); offset < size; {
		if err := ctx.Err(); err != nil {
			return err
		}
		if offset == end {
			if offset, end = nextData(file, offset, size); offset == end {
				return nil
			}
		}
		piece := buffer[:min(pieceSize, end-offset)]
		if _, err := file.ReadAt(piece, offset); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		if err := use(offset, piece); err != nil {
			return err
		}
		offset += int64(len(piece))
	}
	return nil
}

// nextData returns the first run of blocks from offset on that may hold data.
func nextData(file *os.File, offset, size int64) (start, end int64) {
	if size-offset <= BlockSize {
		return offset, size
	}
	start, err := file.Seek(offset, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) || start >= size {
		return size, size
	}
	if err == nil {
		end, err = file.Seek(start, unix.SEEK_HOLE)
	}
	if err != nil {
		return offset, size
	}
	if end <= start || end >= size-BlockSize {
		return start &^ (BlockSize - 1), size
	}
	return start &^ (BlockSize - 1), (end + BlockSize - 1) &^ (BlockSize - 1)
}

// Copy gives the empty file to the first size bytes of from, with its holes.
func Copy(ctx context.Context, to, from *os.File, size int64) error {
	var written int64
	err := ReadData(ctx, from, size, func(offset int64, piece []byte) error {
		n, err := to.WriteAt(piece, offset)
		written = offset + int64(n)
		return err
	})
	if err == nil && written < size {
		return to.Truncate(size)
	}
	return err
}

// Interruptible returns a reader that fails once ctx has ended.
func Interruptible(ctx context.Context, r io.Reader) io.Reader { return interruptible{ctx, r} }

type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.r.Read(p)
}
