package supervisor

import (
	"encoding/json"
	"io"
	"sync"

	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/background"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// A spawner is the client that started a process. For as long as it stays, the process waits for it to read.
type spawner struct {
	client *client
	labels map[string]string
	all    *sync.Map
	// told is closed once the client knows the process, which must come before any output. ended is closed once the
	// process is over, even if it never ran.
	told, ended chan struct{}
	end         sync.Once
}

func (s *supervisor) spawn(c *client, request wire.Request) (wire.Reply, error) {
	if err := s.checkAwake(); err != nil {
		return wire.Reply{}, err
	}
	by := &spawner{client: c, labels: request.Labels, all: &s.spawned, told: make(chan struct{}), ended: make(chan struct{})}
	_, outcomes, err := s.startProcess(c, request, by)
	if err != nil {
		return wire.Reply{}, err
	}
	reply := <-outcomes
	if reply.Result.Running {
		select {
		case reply = <-outcomes:
		case <-c.ctx.Done():
			return wire.Reply{}, c.ctx.Err()
		}
	}
	return withError(reply)
}

func (s *spawner) connect(options *job.Options) {
	options.Stdout, options.Stderr = spawnerStream{s, wire.KindStdout, options.Stdout}, spawnerStream{s, wire.KindStderr, options.Stderr}
}

func (s *spawner) started(info job.Process, pid int) {
	defer close(s.told)
	spawned := wire.Spawned{Process: info, PID: pid, Labels: s.labels}
	s.all.Store(info.ID, spawned)
	announce(s.client, spawned)
}

func announce(c *client, spawned wire.Spawned) {
	payload, _ := json.Marshal(spawned)
	_ = c.post(wire.KindStdout, payload) // If the client has gone, so has its context.
}

// spawnerStream passes output to the spawner as well as to where it is kept.
type spawnerStream struct {
	*spawner
	kind wire.Kind
	kept io.Writer
}

// Drain makes the stream a [process.Drainer].
func (s spawnerStream) Drain() {
	s.end.Do(func() { close(s.ended) })
	s.client.stopWaiting()
}

func (s spawnerStream) Write(data []byte) (int, error) {
	select {
	case <-s.told:
	case <-s.ended:
	}
	if process.IsClosed(s.told) && s.client.ctx.Err() == nil {
		_ = s.client.post(s.kind, data) // The process outlives its client.
	}
	return s.kept.Write(data)
}

func (s *supervisor) listSpawned(*client, wire.Request) (reply wire.Reply, err error) {
	for _, info := range s.processes.List() {
		if spawned, runs := s.spawned.Load(info.ID); runs {
			reply.Spawned = append(reply.Spawned, spawned.(wire.Spawned))
		}
	}
	return reply, nil
}

// follow is attach without the output so far. What is printed once the client is told, it gets.
func (s *supervisor) follow(c *client, p *background.Process, request wire.Request) (_ wire.Reply, err error) {
	discard := background.Reader{Output: func(background.Stream, []byte) error { return nil }, Skipped: func(int64) error { return nil }}
	if request.Offset, err = p.Follow(c.ctx, 0, false, discard); err != nil {
		return wire.Reply{}, err
	}
	spawned := wire.Spawned{Process: p.Info()}
	if known, runs := s.spawned.Load(spawned.ID); runs {
		spawned = known.(wire.Spawned)
	}
	announce(c, spawned)
	return attach(c, p, request)
}
