// Package notify serves a seccomp listener through Go's poller, so that an idle one costs no thread.
package notify

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Call is the kernel's seccomp_data.
type Call struct {
	Number int32
	Arch   uint32
	_      uint64
	Args   [6]uint64
}

// Answer fails a call with Errno, unless it lets it Continue or is to Withhold any answer.
type Answer struct {
	Errno              unix.Errno
	Continue, Withhold bool
}

// request is the kernel's seccomp_notif, and response its seccomp_notif_resp.
type (
	request struct {
		id   uint64
		_, _ uint32
		call Call
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

// Listener is a listener that is being served.
type Listener struct {
	file    *os.File
	decide  func(Call) Answer
	closing atomic.Bool
	done    chan struct{}
	err     error
}

// Serve owns file, and answers its calls until no process is left under the filter.
func Serve(file *os.File, decide func(Call) Answer) *Listener {
	l := &Listener{decide: decide, done: make(chan struct{})}
	var conn syscall.RawConn
	if l.file, l.err = pollable(file); l.err == nil {
		conn, l.err = l.file.SyscallConn()
	}
	if l.err != nil {
		close(l.done)
		return l
	}
	go func() {
		defer close(l.done)
		defer l.file.Close()
		l.serve(conn)
	}()
	return l
}

// pollable trades file for one that Go's poller knows, which takes a descriptor that is non-blocking from the start.
func pollable(file *os.File) (*os.File, error) {
	defer file.Close()
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "seccomp listener"), nil
}

func (l *Listener) serve(conn syscall.RawConn) {
	// A signal that meets the listener's lock makes it report an error event, and Go then refuses to wait for it until
	// its next event. Until then, look for calls by the clock.
	for conn.Read(l.drain) != nil {
		ended := true // It stays so if the file is closed.
		if _ = conn.Control(func(fd uintptr) { ended = l.drain(fd) }); ended {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// drain answers every waiting call, and reports whether the listener's work has ended. It polls before each receive,
// which would block whatever the descriptor's flags say.
func (l *Listener) drain(fd uintptr) (ended bool) {
	for !l.closing.Load() && l.err == nil {
		state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		_, err := unix.Poll(state, 0)
		switch events := state[0].Revents; {
		case errors.Is(err, unix.EINTR), events == unix.POLLERR:
		case err != nil:
			l.err = err
		case events&unix.POLLIN != 0:
			l.err = l.answerOne(fd)
		default:
			return events != 0
		}
	}
	return true
}

func (l *Listener) answerOne(fd uintptr) error {
	var asked request
	if ok, err := ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&asked)); !ok {
		return err
	}
	answer := l.decide(asked.call)
	if answer.Withhold {
		return nil
	}
	reply := response{id: asked.id, errno: -int32(answer.Errno)}
	if answer.Continue {
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	_, err := ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply))
	return err
}

// ioctl reports whether it succeeded. It is no error that the caller was killed or interrupted meanwhile.
func ioctl(fd, operation uintptr, data unsafe.Pointer) (bool, error) {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, operation, uintptr(data))
		switch {
		case errno == 0:
			return true, nil
		case errno == unix.ENOENT, errno == unix.EINTR && operation == unix.SECCOMP_IOCTL_NOTIF_RECV:
			return false, nil // An interrupted receive must poll again first.
		case errno != unix.EINTR:
			return false, errno
		}
	}
}

// Close stops serving, and returns the error that stopped it earlier, if any.
func (l *Listener) Close() error {
	l.closing.Store(true)
	_ = l.file.Close() // It is closed already if the last process has gone.
	<-l.done
	if l.err != nil {
		return fmt.Errorf("answer denied system calls: %w", l.err)
	}
	return nil
}
