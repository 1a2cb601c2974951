package supervisor

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// dialTime bounds the wait for a server whose queue of connections is full.
const dialTime = 30 * time.Second

func (s *supervisor) checkForward(request wire.Request) error {
	rules, err := policy.Load(s.options(request).Policy)
	if err != nil {
		return err
	}
	return rules.CheckForward()
}

// forward keeps the session in use while its client listens, and tells the client when the session ends.
func (s *supervisor) forward(c *client, request wire.Request) (wire.Reply, error) {
	if err := s.checkForward(request); err != nil {
		return wire.Reply{}, err
	}
	_ = c.post(wire.KindReady, nil) // If the client has gone, so has its context.
	<-c.ctx.Done()
	return wire.Reply{}, c.ctx.Err()
}

// dial hands the client a connected socket, so that no byte of the stream passes the supervisor.
func (s *supervisor) dial(c *client, box *sandbox, request wire.Request) (wire.Reply, error) {
	if err := s.checkForward(request); err != nil {
		return wire.Reply{}, err
	}
	ctx, cancel := context.WithTimeout(c.ctx, dialTime)
	defer cancel()
	defer context.AfterFunc(box.ctx, cancel)()
	conn, err := box.Dial(ctx, request.Number)
	if _, refused := errors.AsType[*net.OpError](err); refused && c.ctx.Err() == nil {
		return wire.Reply{}, job.Invalid("port_closed", "nothing in the session answers on port %d of its loopback: start the server first", request.Number)
	} else if err != nil {
		return wire.Reply{}, err
	}
	defer conn.Close()
	return wire.Reply{}, c.conn.SendSocket(conn.(*net.TCPConn))
}
