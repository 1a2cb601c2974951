package session

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/supervisor"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

const (
	// attempts bounds how often a request is sent to supervisors that die before they begin it.
	attempts = 4
	// ownerPatience bounds the wait for an owner that holds the lock and does not listen, as one that is clearing up.
	ownerPatience = 2 * time.Minute
	// cancelPatience bounds the wait for the Result of a cancelled step.
	cancelPatience = time.Minute
	pollInterval   = 2 * time.Millisecond
	stdinPiece     = 64 << 10
)

// errNotBegun means that the connection broke before the supervisor acted, so that asking again does nothing twice.
var errNotBegun = errors.New("the request was not begun")

// call sends one request to the supervisor, which it starts if need be.
func (s *Session) call(ctx context.Context, request wire.Request, streams Streams) (wire.Reply, error) {
	return s.callNoting(ctx, request, streams, func(wire.Kind, *wire.Conn) {})
}

// A noter is told of each frame that has no payload.
type noter func(wire.Kind, *wire.Conn)

func on(wanted wire.Kind, do func()) noter {
	return func(kind wire.Kind, _ *wire.Conn) {
		if kind == wanted {
			do()
		}
	}
}

func (s *Session) callNoting(ctx context.Context, request wire.Request, streams Streams, note noter) (wire.Reply, error) {
	request.Streams = wire.Streams{Stdin: streams.Stdin != nil, Stdout: streams.Stdout != nil, Stderr: streams.Stderr != nil, Resize: streams.Resize != nil}
	request.Streams.Display = streams.Display != nil && request.Job.Code != "" && !request.Job.Background
	payload, err := withOptions(request, s.options).Encode()
	if err != nil {
		return wire.Reply{}, err
	}
	for range attempts {
		conn, err := s.connect(ctx)
		if err != nil {
			return wire.Reply{}, err
		}
		reply, err := exchange(ctx, conn, payload, streams, note)
		if !errors.Is(err, errNotBegun) {
			return reply, s.addRemedy(err)
		}
		if request.Op == wire.Create || request.Op == wire.Prepare {
			break
		}
	}
	return wire.Reply{}, cmp.Or(ctx.Err(), s.crashed())
}

// keepCalling renews a request that lasts, whenever its supervisor dies under it. One that does not start ends it.
func (s *Session) keepCalling(ctx context.Context, op wire.Op, note noter) error {
	for ; ; time.Sleep(pollInterval) {
		begun := false
		_, err := s.callNoting(ctx, wire.Request{Op: op}, Streams{}, func(kind wire.Kind, conn *wire.Conn) {
			begun = begun || kind == wire.KindBegun
			note(kind, conn)
		})
		if !begun || reason(err) != wire.LostReason || ctx.Err() != nil {
			return err
		}
	}
}

// addRemedy knows a better way out than an older supervisor does.
func (s *Session) addRemedy(err error) error {
	if reason(err) != wire.TooOldReason {
		return err
	}
	record, _ := s.folder.Load()
	if record.PID <= 0 {
		return err
	}
	return job.Invalid(wire.TooOldReason, "%v, or run \"kill %d\" to restart this one, which keeps its files and ends its processes", err, record.PID)
}

func (s *Session) crashed() error {
	log, _ := os.ReadFile(s.folder.Path(supervisor.CrashLog))
	cause, _, _ := strings.Cut(string(log), "\n")
	cause = cmp.Or(cause, "it was killed, or main does not call sandbox.Init first")
	return &job.Error{Status: job.SandboxError, Reason: wire.LostReason, Message: fmt.Sprintf("the session's supervisor does not start: %.500s", cause)}
}

func (s *Session) connect(ctx context.Context) (*wire.Conn, error) {
	var conn *wire.Conn
	err := s.poll(ctx, func() (done bool, err error) {
		if conn, err = s.dial(); conn != nil || err != nil {
			return true, err
		}
		if err := s.revive(); err != nil {
			return true, err
		}
		conn, err = s.dial()
		return conn != nil, err
	})
	return conn, err
}

// poll repeats a try while the session's owner is on its way in or out.
func (s *Session) poll(ctx context.Context, try func() (done bool, err error)) error {
	for deadline := time.Now().Add(ownerPatience); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if done, err := try(); done || err != nil {
			return err
		}
	}
	return fmt.Errorf("session %s is held by a process that does not answer: \"hutch session show %[1]s\" gives its pid", s.ID())
}

// dial returns nil if no supervisor listens.
func (s *Session) dial() (*wire.Conn, error) {
	if int(s.open.Fd()) < 0 {
		return nil, fmt.Errorf("session %s: the handle is closed", s.ID())
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: store.Socket(s.open)})
	switch {
	case err == nil:
		return wire.NewConn(conn), nil
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.EAGAIN):
		return nil, nil
	}
	return nil, fmt.Errorf("connect to session %s: %w", s.ID(), err)
}

// revive starts a supervisor, unless the session has an owner or is over.
func (s *Session) revive() error {
	lock, err := s.folder.Lock()
	if errors.Is(err, fs.ErrNotExist) {
		return s.folder.Missing()
	} else if lock == nil {
		return err
	}
	defer lock.Close()
	if cleared, err := clearIfOver(s.folder); cleared {
		return cmp.Or(err, s.folder.Missing())
	}
	record, err := s.folder.Load()
	if err != nil {
		return err
	}
	launcher, err := supervisor.Launch(s.folder, lock, record.Secrets)
	if err != nil {
		return err
	}
	return launcher.Close()
}

func exchange(ctx context.Context, conn *wire.Conn, request []byte, streams Streams, note noter) (wire.Reply, error) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() {
		_ = conn.CloseWrite()
		_ = conn.SetReadDeadline(time.Now().Add(cancelPatience))
	})()
	broken := errNotBegun
	if err := conn.Send(wire.KindRequest, request); err != nil {
		if _, failed := errors.AsType[*net.OpError](err); failed {
			return wire.Reply{}, broken
		}
		return wire.Reply{}, err
	}
	if streams.Resize != nil {
		over := make(chan struct{})
		defer close(over)
		go sendSizes(conn, streams.Resize, over)
	}
	for {
		kind, payload, err := conn.Receive()
		if err != nil {
			return wire.Reply{}, cmp.Or(ctx.Err(), broken)
		}
		switch kind {
		case wire.KindBegun:
			broken = wire.Lost("its supervisor died")
			note(kind, conn)
		case wire.KindReady, wire.KindSocket:
			note(kind, conn)
		case wire.KindSkipped:
			if streams.Skipped != nil {
				streams.Skipped(int64(binary.BigEndian.Uint64(payload)))
			}
		case wire.KindStdout:
			pass(payload, &streams.Stdout)
		case wire.KindStderr:
			pass(payload, &streams.Stderr)
		case wire.KindDisplay:
			var display job.Display
			if json.Unmarshal(payload, &display) == nil && streams.Display != nil {
				streams.Display(display)
			}
		case wire.KindWantStdin:
			go sendStdin(conn, streams.Stdin)
		case wire.KindReply:
			return decode(ctx, payload)
		default: // A later version may tell more.
		}
	}
}

// pass writes to a stream until it fails. The Result still has the output.
func pass(payload []byte, stream *io.Writer) {
	if *stream != nil {
		if _, err := (*stream).Write(payload); err != nil {
			*stream = nil
		}
	}
}

func sendStdin(conn *wire.Conn, stdin io.Reader) {
	piece, size := make([]byte, stdinPiece), 0
	if stdin != nil {
		var err error
		if size, err = io.ReadAtLeast(stdin, piece, 1); err != nil && !errors.Is(err, io.EOF) {
			return // Its guard cancels the step, which must not see an end.
		}
	}
	_ = conn.Send(wire.KindStdin, piece[:size]) // The step may be over.
}

func sendSizes(conn *wire.Conn, sizes <-chan job.Terminal, over <-chan struct{}) {
	for {
		select {
		case size, open := <-sizes:
			if !open {
				return
			}
			payload, _ := json.Marshal(size)
			_ = conn.Send(wire.KindResize, payload) // The program may be over.
		case <-over:
			return
		}
	}
}

func decode(ctx context.Context, payload []byte) (wire.Reply, error) {
	reply, err := wire.DecodeReply(payload)
	switch {
	case err != nil:
		return wire.Reply{}, fmt.Errorf("read the supervisor's reply: %w", err)
	case reply.Error == nil:
		return reply, nil
	case reply.Error.Status == job.Cancelled:
		return reply, cmp.Or(ctx.Err(), context.Canceled)
	}
	return reply, reply.Error
}
