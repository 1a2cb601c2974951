package supervisor

import (
	"context"
	"errors"
	"net"
	"slices"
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
	if c.afterReply != nil {
		s.unlessTurnIsTaken(c.afterReply)
	}
}

// answer returns false for a request that the supervisor's end kept from beginning. The client then asks again, and
// learns from the disk what has become of the session.
func (s *supervisor) answer(c *client, request wire.Request) (reply wire.Reply, answered bool) {
	if !slices.Contains([]wire.Op{wire.Prepare, wire.Create, wire.Remove}, request.Op) && s.life.current().CreatedAt.IsZero() {
		return wire.Failure(s.folder.Missing()), true
	}
	handle, needsTurn := s.handler(request)
	if needsTurn {
		if err := s.takeTurn(c.ctx); err != nil {
			return wire.Failure(err), s.life.Err() == nil
		}
		defer s.endTurn()
	}
	if err := s.checkAwake(); err != nil && request.Op == wire.Step {
		return wire.Failure(err), true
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

func (s *supervisor) handler(request wire.Request) (handle handler, needsTurn bool) {
	if request.Op == wire.Step && request.Job.Background {
		return s.start, false
	}
	queued := map[wire.Op]handler{
		wire.Prepare: s.prepare, wire.Create: s.create, wire.Step: s.withSandbox(s.step), wire.Changes: s.withSandbox(s.changes), wire.Commit: s.withSandbox(commit),
		wire.Checkpoint: s.withSandbox(s.checkpoint), wire.RemoveCheckpoint: s.removeCheckpoint, wire.Rollback: s.rollback, wire.Share: s.share,
	}
	if handle = queued[request.Op]; handle != nil {
		return handle, true
	}
	atOnce := map[wire.Op]handler{
		wire.Put: s.withSandbox(s.put), wire.Get: s.withSandbox(s.get), wire.Read: s.read,
		wire.Delete: s.withSandbox(s.deleteEntry), wire.Rename: s.withSandbox(s.renameEntry),
		wire.Processes: s.listProcesses, wire.Attach: s.withProcess(attach), wire.Output: s.withProcess(output), wire.Wait: s.withProcess(wait),
		wire.Signal: s.withProcess(sendSignal), wire.Send: s.withProcess(sendInput), wire.CloseStdin: s.withProcess(closeInput), wire.Resize: s.withProcess(resize),
		wire.Contexts: s.listContexts, wire.CreateContext: s.withSandbox(s.createContext),
		wire.RestartContext: s.withSandbox(s.endContext), wire.RemoveContext: s.withSandbox(s.endContext),
		wire.Pause: s.setPaused, wire.Resume: s.setPaused, wire.Forward: s.forward, wire.Dial: s.withSandbox(s.dial),
		wire.Spawn: s.spawn, wire.ListSpawned: s.listSpawned, wire.Follow: s.withProcess(s.follow), wire.Label: s.label, wire.Measure: s.withSandbox(measure),
		wire.Inspect: s.withSandbox(s.inspect), wire.Home: s.withSandbox(s.home), wire.Mkdir: s.withSandbox(s.mkdir), wire.Upload: s.upload,
		wire.Watch: s.watch, wire.WatcherEvents: s.watcherEvents, wire.StopWatcher: s.stopWatcher,
		wire.Extend: s.extend, wire.SetTTL: s.extend, wire.Logs: s.logs, wire.Tie: s.tie, wire.Remove: s.remove,
		wire.SetSecret: s.withSandbox(s.setSecret),
	}
	if handle = atOnce[request.Op]; handle != nil {
		return handle, false
	}
	return func(*client, wire.Request) (wire.Reply, error) {
		return wire.Reply{}, wire.TooOld("it has no operation " + string(request.Op))
	}, false
}
