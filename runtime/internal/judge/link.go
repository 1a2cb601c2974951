package judge

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A link is a pipe from one side of a dialogue to the other. The bytes do not pass through hutch, but it holds both
// ends too. So a side meets no end of file and no broken pipe until hutch knows that the other has ended, and how.
type link struct {
	reader, writer *os.File
	inode          uint64
}

func newLink() (link, error) {
	var (
		ends [2]int
		stat unix.Stat_t
	)
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return link{}, os.NewSyscallError("pipe", err)
	}
	l := link{reader: os.NewFile(uintptr(ends[0]), "pipe"), writer: os.NewFile(uintptr(ends[1]), "pipe")}
	// The mode lets a side open /dev/stdin and /dev/stdout, although another user made the pipe.
	if err := errors.Join(unix.Fchmod(ends[0], 0o666), unix.Fstat(ends[0], &stat)); err != nil {
		l.close()
		return link{}, err
	}
	l.inode = stat.Ino
	return l, nil
}

// end lets the reader see the end of file, once the writing side has closed its own descriptors.
func (l link) end() { _ = l.writer.Close() }

// isFlooded reports whether half of what a pipe holds is unread.
func (l link) isFlooded() bool {
	unread, _ := unix.IoctlGetInt(int(l.reader.Fd()), unix.TIOCINQ)
	return unread >= 32<<10
}

// discard takes the place of a reading side that has ended, until the link ends.
func (l link) discard() {
	go func() {
		// The side may have left the pipe in a mode in which reads do not wait.
		if raw, err := l.reader.SyscallConn(); err == nil && raw.Control(func(fd uintptr) { _ = unix.SetNonblock(int(fd), false) }) == nil {
			_, _ = io.Copy(io.Discard, l.reader)
		}
	}()
}

func (l link) close() { _, _ = l.writer.Close(), l.reader.Close() }

// relay passes on what comes from one link, and gives it to record too. The channel is closed once that link has ended.
func relay(from, to link, record io.Writer) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer to.end()
		_, _ = io.Copy(io.MultiWriter(record, to.writer), from.reader)
	}()
	return done
}
