package main

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// stallGrace is how long a reader that has stopped reading can hold hutch back after a signal.
const stallGrace = 2 * time.Second

// unlessInterrupted runs work that may block in the kernel, and abandons it once ctx has been over for the grace.
func unlessInterrupted(ctx context.Context, grace time.Duration, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(grace):
		return ctx.Err()
	}
}

// outlet passes a program's output on. A slow reader slows the program, as in a pipe, and one that leaves ends the job.
type outlet struct {
	ctx  context.Context
	file io.Writer
	fail context.CancelCauseFunc

	mutex sync.Mutex
	// piece is a copy, since a write that is abandoned goes on reading it.
	piece []byte
	err   error
}

func newOutlet(ctx context.Context, file io.Writer, fail context.CancelCauseFunc) *outlet {
	return &outlet{ctx: ctx, file: file, fail: fail}
}

func (o *outlet) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.err == nil {
		o.piece = append(o.piece[:0], data...)
		o.err = unlessInterrupted(o.ctx, stallGrace, func() error {
			_, err := o.file.Write(o.piece)
			return err
		})
	}
	if o.err != nil {
		o.fail(o.err)
		return 0, o.err
	}
	return len(data), nil
}

// endsMidLine reports whether the last line written has no line break yet.
func (o *outlet) endsMidLine() bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return len(o.piece) > 0 && o.piece[len(o.piece)-1] != '\n'
}

// whileRead returns a context that ends once nobody holds the other end of a pipe, sooner than a write would find that out.
func whileRead(pipe *os.File) context.Context {
	if info, err := pipe.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return context.Background()
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		watched := []unix.PollFd{{Fd: int32(pipe.Fd())}} // An error is reported unasked.
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			_, err = unix.Poll(watched, -1)
		}
		if watched[0].Revents&unix.POLLERR != 0 {
			cancel()
		}
	}()
	return ctx
}

// canReadStdin is false for a shell's background job, which the terminal would stop at its first read, and under nohup,
// which leaves a stdin that is open for writing only.
func canReadStdin() bool {
	if flags, _ := unix.FcntlInt(uintptr(unix.Stdin), unix.F_GETFL, 0); flags&unix.O_ACCMODE == unix.O_WRONLY {
		return false
	}
	foreground, err := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
	return err != nil || int(foreground) == unix.Getpgrp()
}
