package process

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
)

// Streams says where a process's standard streams lead. A reader or writer that is nil is none.
type Streams struct {
	// Stdin is given as a file if it is [Whole], and otherwise through a pipe.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Merge puts stderr into stdout.
	Merge bool
	// Limit is how much of each output is kept.
	Limit int
	// Logs takes what is printed after Finish.
	Logs io.Writer
}

// Pipes are a process's standard pipes. A file or terminal of the host never enters a sandbox.
type Pipes struct {
	Outputs
	// Inside are the process's ends, which the caller closes once it has started.
	Inside []*os.File
	stdin  *os.File
	closed chan struct{}
}

// NewPipes starts to feed and drain them.
func NewPipes(streams Streams) (*Pipes, error) {
	p, count := &Pipes{closed: make(chan struct{})}, 3
	if streams.Merge {
		count = 2
	}
	ours := make([]*os.File, 3)
	for fd := range count {
		var (
			own, theirs *os.File
			err         error
		)
		if whole, isWhole := streams.Stdin.(Whole); fd == 0 && isWhole {
			theirs, err = sealedFile(whole)
		} else {
			own, theirs, err = newPipe(fd > 0)
		}
		if err != nil {
			CloseAll(append(ours, p.Inside...))
			return nil, err
		}
		ours[fd], p.Inside = own, append(p.Inside, theirs)
	}
	if streams.Merge {
		p.Inside = append(p.Inside, p.Inside[1])
	}
	p.stdin, p.Outputs = ours[0], Drain(streams, ours[1], ours[2])
	if p.stdin != nil {
		Feed(p.stdin, streams.Stdin)
	}
	return p, nil
}

// Whole is an input that is all in memory, as that of a [strings.Reader] is.
type Whole interface {
	io.Reader
	Size() int64
}

// sealedFile returns a file that can be sized, sought and mapped, and that nobody can change.
func sealedFile(content io.Reader) (*os.File, error) {
	fd, err := unix.MemfdCreate("stdin", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	draft := os.NewFile(uintptr(fd), "stdin")
	defer draft.Close()
	if _, err := io.Copy(draft, content); err != nil {
		return nil, err
	}
	if _, err := unix.FcntlInt(draft.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL); err != nil {
		return nil, os.NewSyscallError("seal stdin", err)
	}
	if err := draft.Chmod(0o444); err != nil {
		return nil, err
	}
	if fd, err = unix.Open(dirfd.Path(fd), unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return nil, os.NewSyscallError("open stdin", err)
	}
	return os.NewFile(uintptr(fd), "stdin"), nil
}

func newPipe(outward bool) (ours, theirs *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	own, other := ends[1], ends[0]
	if outward {
		own, other = other, own
	}
	// The mode lets the job open /dev/stdout, which is this pipe, although another user made it.
	if err := errors.Join(unix.Fchmod(own, 0o666), unix.SetNonblock(own, true)); err != nil {
		return nil, nil, errors.Join(err, unix.Close(own), unix.Close(other))
	}
	return os.NewFile(uintptr(own), "pipe"), os.NewFile(uintptr(other), "pipe"), nil
}

// Close ends the input. The outputs close themselves when no writer is left.
func (p *Pipes) Close() {
	close(p.closed)
	_ = p.stdin.Close()
}

// Feed copies input, which may be nil, to a pipe and closes that. The program need not read it. After a failed read the
// pipe stays open, so that the program is stopped before it sees an end.
func Feed(pipe *os.File, input io.Reader) {
	if input == nil {
		_ = pipe.Close()
		return
	}
	go func() {
		// Hidden from io.Copy, the pipe is not held by a splice while the input has nothing.
		if _, err := io.Copy(struct{ io.Writer }{pipe}, input); err == nil {
			_ = pipe.Close()
		}
	}()
}
