package session

import (
	"context"
	"encoding/json"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// Spawned is a [job.Process] with its PID inside the sandbox, and the Labels that [Session.Spawn] was given.
type Spawned = wire.Spawned

// Spawn starts a process, calls started, passes on its output and returns its Result. None of the output is skipped,
// since the process waits for the streams. When ctx ends, the process goes on without them.
func (s *Session) Spawn(ctx context.Context, j job.Job, labels map[string]string, started func(Spawned), streams Streams) (job.Result, error) {
	j.Background = true
	return s.run(ctx, wire.Request{Op: wire.Spawn, Job: j, Labels: labels}, announcing(started, streams))
}

// Spawned lists the processes of [Session.Spawn] that run, the oldest first.
func (s *Session) Spawned(ctx context.Context) ([]Spawned, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.ListSpawned}, Streams{})
	return reply.Spawned, err
}

// Follow is [Session.Attach] for the output from the moment at which it calls started.
func (s *Session) Follow(ctx context.Context, process string, started func(Spawned), streams Streams) (job.Result, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Follow, Target: process}, announcing(started, streams))
	return s.processResult(process, reply, err)
}

// announcing takes the first frame of stdout for the process's description.
func announcing(started func(Spawned), streams Streams) Streams {
	stdout, told := streams.Stdout, false
	streams.Stdout = writerFunc(func(frame []byte) error {
		if told {
			pass(frame, &stdout)
			return nil
		}
		var spawned Spawned
		if err := json.Unmarshal(frame, &spawned); err != nil {
			return err
		}
		told = true
		started(spawned)
		return nil
	})
	return streams
}
