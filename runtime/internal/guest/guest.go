// Package guest is PID 1 of a sandbox, in C, and the host's end of its protocol. The guest reaps, starts each phase,
// and can fork itself into a new sandbox. wire.h describes the messages.
package guest

/*
#cgo CFLAGS: -Wall -O2
#cgo LDFLAGS: -static
#include "wire.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Argument makes the binary run as the guest.
const Argument = C.GUEST_ARGUMENT

// NameServer is where a sandbox's resolvers must ask. wire.h has it too.
const NameServer = "127.0.0.53"

// answerTime bounds the wait for something that a healthy guest does at once, even on a crowded host.
const answerTime = time.Minute

// ErrGone means that the guest has exited.
var ErrGone = errors.New("the sandbox's first process has died")

// ErrBroken means that the guest said nothing in time, or nothing that made sense.
var ErrBroken = errors.New("the sandbox does not answer as it should")

// Guest is the host's connection to one guest. Closing it ends the guest and everything in its sandbox.
type Guest struct {
	// PID is the guest's process id on the host.
	PID     int
	control *Socket
	gone    chan struct{}
	// serveNames takes over the name server's socket.
	serveNames atomic.Pointer[func(*os.File)]
}

// Connect takes over the control socket of a guest that has started.
func Connect(control *Socket, pid int) *Guest {
	g := &Guest{PID: pid, control: control, gone: make(chan struct{})}
	go func() {
		defer close(g.gone)
		// A guest says one thing here, so whatever follows is its end.
		first, err := control.receive(time.Time{})
		if err != nil {
			return
		}
		if first.file == nil {
			first.file, _ = takeDescriptor(first) // Without it, look-ups time out.
		}
		if serve := g.serveNames.Load(); serve != nil && first.file != nil {
			(*serve)(first.file)
		}
		first.discard()
		last, _ := control.receive(time.Time{})
		last.discard()
	}()
	return g
}

// OnNameQuery has serve called with the name server's UDP socket once its first query has come. The file is closed
// afterwards, and with no serve the sandbox has no name server from then on.
func (g *Guest) OnNameQuery(serve func(socket *os.File)) { g.serveNames.Store(&serve) }

// Gone is closed once the guest has exited or been closed.
func (g *Guest) Gone() <-chan struct{} { return g.gone }

// Close tells the guest to exit, and does not wait.
func (g *Guest) Close() error { return g.control.Close() }

// Stop is Close, and then waits until the guest has let go of its mounts.
func (g *Guest) Stop() error {
	pidfd, err := unix.PidfdOpen(g.PID, 0)
	if err != nil {
		return errors.Join(gone(err), g.Close())
	}
	defer unix.Close(pidfd)
	if err := g.Close(); err != nil {
		return err
	}
	return awaitExit(pidfd, answerTime)
}

func awaitExit(pidfd int, limit time.Duration) error {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, int(limit.Milliseconds()))
		if err == nil && ready == 0 {
			return fmt.Errorf("%w: its first process did not exit within %v", ErrBroken, limit)
		} else if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// request returns the socket on which the answers come.
func (g *Guest) request(kind byte, details []byte, files []*os.File) (*Socket, error) {
	fd, err := unix.MemfdCreate("request", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	memory := os.NewFile(uintptr(fd), "request")
	defer memory.Close()
	if _, err := memory.Write(details); err != nil {
		return nil, err
	}
	events, theirs, err := NewSocket()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if err := g.control.Send([]byte{kind}, append([]*os.File{memory, theirs}, files...)); err != nil {
		return nil, errors.Join(gone(err), events.Close())
	}
	return events, nil
}

// gone turns the errors of a socket whose peer has died into ErrGone.
func gone(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		return ErrGone
	}
	return fmt.Errorf("%w: %w", ErrBroken, err)
}

func appendStrings(details []byte, strings ...string) []byte {
	for _, s := range strings {
		details = append(append(details, s...), 0)
	}
	return details
}
