package egress

import (
	"errors"
	"net"
	"slices"
	"sync"
)

// replayConn gives again what was read from a connection too early.
type replayConn struct {
	net.Conn
	early []byte
}

func replaying(conn net.Conn, early []byte) net.Conn {
	if len(early) == 0 {
		return conn
	}
	return &replayConn{conn, slices.Clone(early)}
}

func (c *replayConn) Read(into []byte) (int, error) {
	if len(c.early) == 0 {
		return c.Conn.Read(into)
	}
	n := copy(into, c.early)
	c.early = c.early[n:]
	return n, nil
}

func (c *replayConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// singleListener hands a server one connection, and fails once the server has closed that.
type singleListener struct {
	conn     net.Conn
	accepted bool
	closed   chan struct{}
}

type watchedConn struct {
	net.Conn
	tell func()
}

func newSingleListener(conn net.Conn) *singleListener {
	closed := make(chan struct{})
	return &singleListener{conn: watchedConn{conn, sync.OnceFunc(func() { close(closed) })}, closed: closed}
}

func (c watchedConn) Close() error {
	defer c.tell()
	return c.Conn.Close()
}

func (c watchedConn) CloseWrite() error { return closeWrite(c.Conn) }

func (l *singleListener) Accept() (net.Conn, error) {
	if l.accepted {
		<-l.closed
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *singleListener) Close() error { return nil }

func (l *singleListener) Addr() net.Addr { return l.conn.LocalAddr() }
