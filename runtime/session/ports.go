package session

import (
	"cmp"
	"context"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

func checkPort(port int) error {
	if port < 1 || port > math.MaxUint16 {
		return job.Invalid("bad_field", "%d is no port: give one from 1 to %d", port, math.MaxUint16)
	}
	return nil
}

// Dial connects to a TCP port of the sandbox's loopback. It gives the sandbox no way out.
func (s *Session) Dial(ctx context.Context, port int) (conn net.Conn, err error) {
	if err := checkPort(port); err != nil {
		return nil, err
	}
	var lost error
	_, err = s.callNoting(ctx, wire.Request{Op: wire.Dial, Number: port}, Streams{}, func(kind wire.Kind, from *wire.Conn) {
		if kind == wire.KindSocket {
			conn, lost = from.TakeSocket()
		}
	})
	if conn != nil {
		return conn, nil
	}
	return nil, cmp.Or(err, lost)
}

// Forwarding describes a relay to a port of the sandbox's loopback.
type Forwarding struct {
	Listener net.Listener
	Port     int
	// Ready, if set, is called once the session has agreed. Failed, if set, is told why a connection was dropped.
	Ready  func()
	Failed func(error)
}

// Forward relays connections until ctx or the session ends, and then closes them and the listener. The session is in
// use meanwhile.
func (s *Session) Forward(ctx context.Context, f Forwarding) error {
	var relays sync.WaitGroup
	defer relays.Wait()
	defer f.Listener.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ready := sync.OnceFunc(func() {
		if relays.Go(func() { s.accept(ctx, f, &relays) }); f.Ready != nil {
			f.Ready()
		}
	})
	if err := checkPort(f.Port); err != nil {
		return err
	}
	return s.keepCalling(ctx, wire.Forward, on(wire.KindReady, ready))
}

func (s *Session) accept(ctx context.Context, f Forwarding, relays *sync.WaitGroup) {
	for ctx.Err() == nil {
		outside, err := f.Listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // Out of descriptors, until a connection ends.
			continue
		}
		relays.Go(func() {
			inside, err := s.Dial(ctx, f.Port)
			if err == nil {
				relay(ctx, outside, inside)
				return
			}
			if reset(outside); f.Failed != nil && ctx.Err() == nil {
				f.Failed(err)
			}
		})
	}
}

// relay passes the end of each direction on by itself, and a failure as a reset, so that it cannot pass for an end.
func relay(ctx context.Context, a, b net.Conn) {
	defer a.Close()
	defer b.Close()
	abort := func() {
		reset(a)
		reset(b)
	}
	defer context.AfterFunc(ctx, abort)()
	var both sync.WaitGroup
	for _, ends := range [][2]net.Conn{{a, b}, {b, a}} {
		both.Go(func() {
			_, err := io.Copy(ends[0], ends[1])
			if half, can := ends[0].(interface{ CloseWrite() error }); err == nil && can {
				_ = half.CloseWrite() // If its peer has gone, the other direction finds that.
			} else {
				abort()
			}
		})
	}
	both.Wait()
}

func reset(conn net.Conn) {
	if tcp, is := conn.(*net.TCPConn); is {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
