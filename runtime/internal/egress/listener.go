package egress

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// acceptPause keeps a host that is out of descriptors from spinning.
	acceptPause = 50 * time.Millisecond
	// tooManyName stands in a Result's denials for the connections that were past the limit.
	tooManyName = "(connections past $" + connectionsVariable + ")"
)

// boundedListener admits connections while the Relay has room for them, and answers the rest with busy.
type boundedListener struct {
	net.Listener
	relay *Relay
	busy  string
}

// Accept fails only once the listener is closed.
func (l boundedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		select {
		case l.relay.slots <- struct{}{}:
			release := l.relay.own(conn)
			return &insideConn{Conn: conn, release: sync.OnceFunc(func() { <-l.relay.slots; release() })}, nil
		default:
			l.relay.denied.add(tooManyName)
			_, _ = io.WriteString(conn, l.busy) // A new socket has room for this, so it cannot block.
			_ = conn.Close()
		}
	}
}

// insideConn is a connection from the sandbox. It holds one of the Relay's slots until it is closed.
type insideConn struct {
	net.Conn
	release func()
}

func (c *insideConn) Close() error {
	c.release()
	return nil
}

func (c *insideConn) CloseWrite() error { return closeWrite(c.Conn) }

// tunnel copies both ways until both sides have finished or one fails, then closes upstream. It begins with the bytes in early.
func (r *Relay) tunnel(inside, upstream net.Conn, early []byte) {
	defer r.own(upstream)()
	if wrapped, ok := inside.(*insideConn); ok {
		inside = wrapped.Conn // Between two bare TCP sockets, io.Copy splices in the kernel.
	}
	if len(early) > 0 {
		if _, err := upstream.Write(early); err != nil {
			return
		}
	}
	var sending sync.WaitGroup
	sending.Go(func() { forward(upstream, inside) })
	forward(inside, upstream)
	sending.Wait()
}

// forward passes the end of the stream on as well, since a peer may answer only once it has seen it.
func forward(to, from net.Conn) {
	if _, err := io.Copy(to, from); err == nil && closeWrite(to) == nil {
		return
	}
	_ = to.Close()
	_ = from.Close()
}
