package linger

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/cmd/internal/cli"
)

// requestPatience is for a caller that was stopped between connecting and sending.
const requestPatience = 5 * time.Second

// A Call is one caller's command line, in a worker.
type Call struct {
	conn    *net.UnixConn
	request request
	size    int
	folder  string
	args    []string
	env     []string
	// files are the caller's descriptors, in the order of their numbers there.
	files []*os.File
	// placed are the numbers at which this process has them too.
	placed []int
	stdin  *input

	onTake                func(idle time.Duration)
	taken, declined, last bool
	over                  atomic.Bool
}

// Take must come before anything of the job happens, since until then the caller may still run it by itself. The
// worker will idle for that long after the call.
func (c *Call) Take(idle time.Duration) {
	if c.send(reply{Kind: replyTaken}) != nil {
		die()
	}
	c.taken = true
	c.onTake(idle)
}

// Decline has the caller run the job by itself.
func (c *Call) Decline() { c.declined = true }

// Retire makes this call the worker's last.
func (c *Call) Retire() { c.last = true }

// Stdin is os.Stdin for a reader that may outlast the call. It then takes no more of the caller's input.
func (c *Call) Stdin() (_ io.Reader, err error) {
	c.stdin, err = newInput(c.files[0])
	return c.stdin, err
}

func (c *Call) send(r reply) error { return binary.Write(c.conn, binary.NativeEndian, r) }

func receiveCall(conn *net.UnixConn) (_ *Call, err error) {
	c := &Call{conn: conn}
	if err := errors.Join(conn.SetReadDeadline(time.Now().Add(requestPatience)), c.send(reply{replyReady, int32(os.Getpid())})); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = c.close()
		}
	}()
	head, control := make([]byte, binary.Size(c.request)), make([]byte, unix.CmsgSpace(4*mostFDs))
	size, controlSize, _, _, err := conn.ReadMsgUnix(head, control)
	if err != nil {
		return nil, err
	}
	c.files = receivedFiles(control[:controlSize])
	if _, err := binary.Decode(head[:size], binary.NativeEndian, &c.request); err != nil {
		return nil, err
	}
	text := make([]byte, min(c.request.Size, mostCallBytes))
	if c.size, err = io.ReadFull(conn, text); err != nil {
		return nil, err
	}
	words, argc := strings.Split(string(text), "\x00"), int(c.request.Argc)
	if len(words) < argc+2 || len(c.files) < len(streamNames) || len(c.files) != int(c.request.FDCount) {
		return nil, errors.New("a part of the call is missing")
	}
	c.folder, c.args, c.env = words[0], words[1:1+argc], words[1+argc:len(words)-1]
	return c, conn.SetReadDeadline(time.Time{})
}

// streamNames are those of package os, which appear in errors.
var streamNames = [...]string{"/dev/stdin", "/dev/stdout", "/dev/stderr"}

func receivedFiles(control []byte) (files []*os.File) {
	messages, _ := unix.ParseSocketControlMessage(control) // The caller counts the files.
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			name := "descriptor"
			if len(files) < len(streamNames) {
				name = streamNames[len(files)]
			}
			files = append(files, os.NewFile(uintptr(fd), name))
		}
	}
	return files
}

func (c *Call) run(ctx context.Context, handler Handler) reply {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go c.watch(cancel)
	code := handler.Handle(ctx, c)
	c.over.Store(true)
	if c.declined {
		return reply{Kind: replyDeclined}
	}
	// After a signal, hutch leaves reads and writes that block to the end of the process.
	c.last = c.last || ctx.Err() != nil
	return reply{replyExit, int32(code)}
}

// watch has the worker share its caller's fate.
func (c *Call) watch(cancel context.CancelCauseFunc) {
	for signal := make([]byte, 1); ; cancel(cli.Interruption(syscall.Signal(signal[0]))) {
		if _, err := c.conn.Read(signal); c.over.Load() {
			return
		} else if err != nil {
			die()
		}
	}
}

// die is what SIGKILL does to a hutch that runs its own job: the sandbox dies too, and nothing more is written.
func die() { os.Exit(cli.ExitOwnError) }

// close lets go of the caller's descriptors, or fails.
func (c *Call) close() (err error) {
	if c.stdin != nil {
		err = c.stdin.close()
	}
	for _, file := range c.files {
		_ = file.Close()
	}
	return err
}
