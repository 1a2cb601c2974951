package supervisor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

const (
	// backlogLimit is how much output may wait for a client before the program has to.
	backlogLimit = 256 << 10
	// lateBacklogLimit holds what is still in the pipes of a step that is over, and what a cell prints as it is stopped.
	lateBacklogLimit = 16 << 20
)

var errStalled = errors.New("the client does not read its output")

type frame struct {
	kind    wire.Kind
	payload []byte
}

// cost is what a frame counts towards the backlog's limits. Displays have their own, collect.max_inline, and a large one
// must not pass for a reader that has stalled.
func (f frame) cost() int {
	if f.kind == wire.KindDisplay {
		return 0
	}
	return len(f.payload)
}

// client is one connection. Its frames go out through a backlog, so that a client which stops reading holds the
// session for no longer than its own step may run.
type client struct {
	conn *wire.Conn
	// ctx ends when the client cancels or dies, and when the session ends. left is closed for the first two.
	ctx   context.Context
	left  chan struct{}
	stdin chan []byte
	// sizes holds the latest size of the client's terminal that was not taken.
	sizes chan job.Terminal
	// afterReply, if a handler sets it, is work that the client need not wait for, and that may be left out.
	afterReply func()

	mutex   sync.Mutex
	changed *sync.Cond
	backlog []frame
	waiting int
	late    bool
	// dropped is set once output has been refused for want of room.
	dropped bool
	sending bool
	err     error
}

func newClient(ctx context.Context, cancel context.CancelFunc, conn *wire.Conn) *client {
	c := &client{conn: conn, ctx: ctx, left: make(chan struct{}), stdin: make(chan []byte, 1), sizes: make(chan job.Terminal, 1)}
	c.changed = sync.NewCond(&c.mutex)
	context.AfterFunc(ctx, c.stopWaiting)
	go func() {
		defer cancel()
		defer close(c.left)
		for {
			kind, payload, err := conn.Receive()
			var size job.Terminal
			switch {
			case err == nil && kind == wire.KindStdin && len(c.stdin) == 0:
				c.stdin <- payload
			case err == nil && kind == wire.KindResize && json.Unmarshal(payload, &size) == nil:
				select {
				case <-c.sizes:
				default:
				}
				c.sizes <- size
			default:
				return
			}
		}
	}()
	return c
}

// stopWaiting lets the step's last output into the backlog, whether the client reads or not.
func (c *client) stopWaiting() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.late = true
	c.changed.Broadcast()
}

func (c *client) post(kind wire.Kind, payload []byte) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for c.waiting > backlogLimit && !c.late && c.err == nil {
		c.changed.Wait()
	}
	if c.waiting > lateBacklogLimit && c.err == nil {
		c.dropped = true
		return errStalled
	}
	if c.err != nil {
		return c.err
	}
	c.enqueue(frame{kind, bytes.Clone(payload)})
	return nil
}

func (c *client) postDisplay(display job.Display) {
	payload, _ := wire.EncodeDisplay(display) // It came as JSON.
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.enqueue(frame{wire.KindDisplay, payload})
}

// enqueue needs the mutex.
func (c *client) enqueue(next frame) {
	c.backlog, c.waiting = append(c.backlog, next), c.waiting+next.cost()
	if !c.sending {
		c.sending = true
		go c.drain()
	}
}

func (c *client) drain() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for len(c.backlog) > 0 && c.err == nil {
		next := c.backlog[0]
		c.backlog[0], c.backlog = frame{}, c.backlog[1:]
		c.mutex.Unlock()
		err := c.conn.Send(next.kind, next.payload)
		c.mutex.Lock()
		c.waiting, c.err = c.waiting-next.cost(), err
		c.changed.Broadcast()
	}
	c.sending = false
	c.changed.Broadcast()
}

// reply sends the last frame, behind all others.
func (c *client) reply(reply wire.Reply) {
	c.mutex.Lock()
	for c.sending {
		c.changed.Wait()
	}
	c.mutex.Unlock()
	payload, err := reply.Encode()
	if err == nil {
		err = c.conn.Send(wire.KindReply, payload)
	}
	if err != nil {
		payload, _ = wire.Failure(err).Encode()
		_ = c.conn.Send(wire.KindReply, payload) // If the connection is what failed, nobody is left to tell.
	}
}

// dead tells a client that is gone from one that has cancelled and waits for the Result.
func (c *client) dead() (dead bool) {
	control(c.conn, func(fd int) {
		polled := []unix.PollFd{{Fd: int32(fd)}}
		_, _ = unix.Poll(polled, 0)
		dead = polled[0].Revents&unix.POLLHUP != 0
	})
	return dead
}

// isOwner backs up the folder's mode, which root would pass.
func isOwner(conn syscall.Conn) (owner bool) {
	control(conn, func(fd int) {
		peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		owner = err == nil && int(peer.Uid) == os.Geteuid()
	})
	return owner
}

func control(conn syscall.Conn, use func(fd int)) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

func (c *client) droppedOutput() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.dropped
}

// outputStream is a step's stdout or stderr.
type outputStream struct {
	*client
	kind wire.Kind
}

// Drain makes the stream an [process.Drainer].
func (s outputStream) Drain() { s.stopWaiting() }

func (s outputStream) Write(data []byte) (int, error) {
	if err := s.post(s.kind, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// inputStream asks for each piece of stdin, so that the connection is always read and a cancellation is seen at once.
type inputStream struct {
	*client
	unread []byte
}

func (s *inputStream) Read(buffer []byte) (int, error) {
	if len(s.unread) == 0 {
		if err := s.post(wire.KindWantStdin, nil); err != nil {
			return 0, context.Canceled // The client has gone, or the step is over.
		}
		select {
		case s.unread = <-s.stdin:
		case <-s.ctx.Done():
			return 0, s.ctx.Err()
		}
	}
	if len(s.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(buffer, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}
