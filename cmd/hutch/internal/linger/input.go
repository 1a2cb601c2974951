package linger

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// readPatience is for a read that poll has promised not to block. It blocks if another process was first.
const readPatience = time.Second

// input reads the caller's stdin only when there is something, so that no read outlasts the call and takes what was
// meant for the next program. Making it non-blocking would change it for all who share it.
type input struct {
	file *os.File
	// ended is an eventfd.
	ended int
	// turn is empty during a Read, and is closed at the end.
	turn chan struct{}
}

func newInput(file *os.File) (*input, error) {
	ended, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	in := &input{file, ended, make(chan struct{}, 1)}
	in.turn <- struct{}{}
	return in, nil
}

func (in *input) Read(buffer []byte) (int, error) {
	if _, open := <-in.turn; !open {
		return 0, context.Canceled
	}
	defer func() { in.turn <- struct{}{} }()
	watched := []unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}, {Fd: int32(in.ended), Events: unix.POLLIN}}
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll(watched, -1)
	}
	if watched[1].Revents != 0 {
		return 0, context.Canceled
	}
	return in.file.Read(buffer)
}

func (in *input) close() error {
	_, _ = unix.Write(in.ended, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // If it fails, so does the wait.
	select {
	case <-in.turn:
		close(in.turn)
		return unix.Close(in.ended)
	case <-time.After(readPatience):
		return errors.New("a read of stdin is still under way")
	}
}
