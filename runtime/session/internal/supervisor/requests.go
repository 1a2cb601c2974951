package supervisor

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// partingTime is how long a supervisor that has cleared up waits for clients to take their replies.
const partingTime = 5 * time.Second

// attend serves the one request of a connection.
func (s *supervisor) attend(unixConn *net.UnixConn) {
	conn := wire.NewConn(unixConn)
	defer conn.Close()
	attended := make(chan struct{})
	defer close(attended)
	go func() {
		select {
		case <-s.over:
			_ = conn.SetDeadline(time.Now().Add(partingTime))
		case <-attended:
		}
	}()

	kind, payload, err := conn.Receive()
	if err != nil || kind != wire.KindRequest {
		return
	}
	ctx, cancel := context.WithCancel(s.life)
	defer cancel()
	c := newClient(ctx, cancel, conn)
	if !isOwner(conn) {
		c.reply(wire.Failure(job.Invalid("session_unknown", "session %s is another user's: run hutch as its owner", s.folder.ID)))
		return
	}
	request, err := wire.DecodeRequest(payload)
	if err != nil {
		c.reply(wire.Failure(err))
		return
	}
	s.life.expireIfDue()
	s.life.countUsers(1)
	defer s.life.countUsers(-1)
	if reply, answered := s.answer(c, request); answered {
		c.reply(reply)
	}
}

// answer returns false for a request that the supervisor's end kept from beginning. The client then asks again, and
// learns from the disk what has become of the session.
func (s *supervisor) answer(c *client, request wire.Request) (reply wire.Reply, answered bool) {
	if request.Op != wire.Create && request.Op != wire.Remove && s.life.current().CreatedAt.IsZero() {
		return wire.Failure(s.folder.Missing()), true
	}
	handle, needsTurn := s.handler(request.Op)
	if needsTurn {
		if err := s.takeTurn(c.ctx); err != nil {
			return wire.Failure(err), s.life.Err() == nil
		}
		defer s.endTurn()
	}
	if s.life.Err() != nil || c.conn.Send(wire.KindBegun, nil) != nil {
		return reply, false
	}
	reply, err := handle(c, request)
	if errors.Is(err, context.Canceled) && s.life.Err() != nil {
		err = s.life.whyEnded()
	}
	reply.Error = wire.Failure(err).Error
	return reply, true
}

type handler func(*client, wire.Request) (wire.Reply, error)

func (s *supervisor) handler(op wire.Op) (handle handler, needsTurn bool) {
	switch op {
	case wire.Create:
		return s.create, true
	case wire.Step:
		return s.step, true
	case wire.Changes:
		return s.changes, true
	case wire.Put:
		return s.put, true
	case wire.Get:
		return s.get, true
	case wire.Commit:
		return s.commit, true
	case wire.Read:
		return s.read, false // It takes its turn itself, and gives it up before it sends.
	case wire.Extend, wire.SetTTL:
		return func(_ *client, request wire.Request) (wire.Reply, error) { return wire.Reply{}, s.life.extend(request) }, false
	case wire.Logs:
		return s.logs, false
	case wire.Tie:
		return s.tie, false
	case wire.Remove:
		return s.remove, false
	}
	return func(*client, wire.Request) (wire.Reply, error) {
		return wire.Reply{}, wire.TooOld("it has no operation " + string(op))
	}, false
}

func (s *supervisor) logs(*client, wire.Request) (reply wire.Reply, err error) {
	reply.Logs, reply.Size, err = s.output.read()
	return reply, err
}

func (s *supervisor) tie(c *client, request wire.Request) (wire.Reply, error) {
	select {
	case <-c.left:
		return s.remove(c, request)
	case <-s.life.Done():
		return wire.Reply{}, s.life.whyEnded()
	}
}

func (s *supervisor) remove(*client, wire.Request) (wire.Reply, error) {
	s.life.end(errRemoved)
	<-s.over
	if errors.Is(context.Cause(s.life), errStopped) {
		return wire.Reply{}, s.life.whyEnded()
	}
	return wire.Reply{}, s.endErr
}
