package guest

// #include "wire.h"
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	eventReady  = C.EVENT_READY
	eventFailed = C.EVENT_FAILED
	eventExited = C.EVENT_EXITED
	eventSize   = C.sizeof_struct_event
	maxFiles    = C.MAX_FDS
)

// Socket is the host's end of a pair that keeps message boundaries and carries descriptors.
type Socket struct {
	file *os.File
	raw  syscall.RawConn
}

type event struct {
	kind, value, stage int32
	// sender is vouched for by the kernel, and numbered as on the host.
	sender int
	file   *os.File
}

// NewSocket returns both ends of a new pair.
func NewSocket() (ours *Socket, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	err = errors.Join(unix.SetNonblock(fds[0], true), unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1))
	ours, theirs = &Socket{file: os.NewFile(uintptr(fds[0]), "guest socket")}, os.NewFile(uintptr(fds[1]), "guest socket")
	if err == nil {
		ours.raw, err = ours.file.SyscallConn()
	}
	if err != nil {
		return nil, nil, errors.Join(err, ours.Close(), theirs.Close())
	}
	return ours, theirs, nil
}

// Close may be called more than once.
func (s *Socket) Close() error {
	if err := s.file.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

// Send sends one message with copies of the files.
func (s *Socket) Send(message []byte, files []*os.File) error {
	if len(files) > maxFiles {
		return fmt.Errorf("one request can carry %d descriptors, not %d", maxFiles, len(files))
	}
	if err := s.file.SetWriteDeadline(time.Now().Add(answerTime)); err != nil {
		return err
	}
	return s.send(message, files)
}

func (s *Socket) send(message []byte, files []*os.File) error {
	defer runtime.KeepAlive(files)
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, file := range files {
			fds[i] = int(file.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	var sendErr error
	err := s.raw.Write(func(fd uintptr) bool {
		sendErr = unix.Sendmsg(int(fd), message, rights, nil, unix.MSG_NOSIGNAL)
		return !errors.Is(sendErr, unix.EAGAIN)
	})
	if err != nil {
		return err
	}
	return sendErr
}

// Receive reads one message of at most limit bytes, and drops any descriptor that came with it.
func (s *Socket) Receive(limit int, deadline time.Time) ([]byte, error) {
	message, from, err := s.receiveMessage(limit, deadline)
	from.discard()
	return message, err
}

func (s *Socket) receive(deadline time.Time) (event, error) {
	message, e, err := s.receiveMessage(eventSize, deadline)
	if err == nil {
		err = e.decode(message)
	}
	if err != nil {
		e.discard()
		return event{}, gone(err)
	}
	return e, nil
}

func (s *Socket) receiveMessage(limit int, deadline time.Time) ([]byte, event, error) {
	if err := s.file.SetReadDeadline(deadline); err != nil {
		return nil, event{}, err
	}
	message := make([]byte, limit)
	control := make([]byte, unix.CmsgSpace(unix.SizeofUcred)+unix.CmsgSpace(4))
	var (
		size, controlSize, flags int
		receiveErr               error
	)
	err := s.raw.Read(func(fd uintptr) bool {
		size, controlSize, flags, _, receiveErr = unix.Recvmsg(int(fd), message, control, unix.MSG_CMSG_CLOEXEC)
		// A fork that is killed before it has read its job resets the socket. The kernel says so once, ahead of its exit.
		if errors.Is(receiveErr, unix.ECONNRESET) {
			size, controlSize, flags, _, receiveErr = unix.Recvmsg(int(fd), message, control, unix.MSG_CMSG_CLOEXEC)
		}
		return !errors.Is(receiveErr, unix.EAGAIN)
	})
	if err != nil {
		return nil, event{}, err
	}
	if receiveErr != nil {
		return nil, event{}, receiveErr
	}
	from := parseControl(control[:controlSize])
	switch {
	case flags&(unix.MSG_TRUNC|unix.MSG_CTRUNC) != 0:
		return nil, from, errors.New("a message from inside was too large")
	case size == 0:
		return nil, from, io.EOF
	}
	return message[:size], from, nil
}

func parseControl(control []byte) (from event) {
	messages, _ := unix.ParseSocketControlMessage(control)
	for _, message := range messages {
		if credentials, err := unix.ParseUnixCredentials(&message); err == nil {
			from.sender = int(credentials.Pid)
		}
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			from.discard()
			from.file = os.NewFile(uintptr(fd), "descriptor from the sandbox")
		}
	}
	return from
}

func (e *event) decode(message []byte) error {
	if len(message) != eventSize {
		return fmt.Errorf("a message from inside has %d bytes, not %d", len(message), eventSize)
	}
	field := func(index int) int32 { return int32(binary.NativeEndian.Uint32(message[4*index:])) }
	e.kind, e.value, e.stage = field(0), field(1), field(2)
	if e.kind < eventReady || e.kind > eventExited {
		return fmt.Errorf("a message from inside has the unknown kind %d", e.kind)
	}
	return nil
}

func (e *event) discard() {
	if e.file != nil {
		_ = e.file.Close()
		e.file = nil
	}
}
