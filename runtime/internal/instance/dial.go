package instance

import (
	"context"
	"net"
	"strconv"

	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/netns"
)

// Dial connects to a port of the sandbox's loopback. The socket belongs to the sandbox's network, and leads nowhere else.
func (i *Instance) Dial(ctx context.Context, port int) (conn net.Conn, err error) {
	network, err := container.OpenNamespace(i.Guest.PID, "net")
	if err != nil {
		return nil, err
	}
	defer network.Close()
	err = netns.Namespace{File: network}.Do(func() (err error) {
		// With a plain address, the socket is made on this thread.
		var dialer net.Dialer
		if conn, err = dialer.DialContext(ctx, "tcp4", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			return nil
		}
		if conn, _ = dialer.DialContext(ctx, "tcp6", "[::1]:"+strconv.Itoa(port)); conn != nil {
			return nil
		}
		return err
	})
	return conn, err
}
