package httpserver

import (
	"bufio"
	"context"
	"net"
	"time"
)

// upgradedConn is a WebSocket's. It may be idle for ever, but not stall, and not stay half closed.
type upgradedConn struct {
	net.Conn
	patience time.Duration
}

// Hijack closes the connection when the request's context ends, since the server's own Close no longer knows it.
func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := w.controller.Hijack()
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(w.request, func() { _ = conn.Close() })
	return upgradedConn{conn, w.patience}, buffered, nil
}

func (c upgradedConn) Write(data []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.patience)) // It fails only once the connection has.
	return c.Conn.Write(data)
}

// CloseWrite ends the whole connection: a WebSocket has its own way to say that one side is done.
func (c upgradedConn) CloseWrite() error { return c.Close() }
