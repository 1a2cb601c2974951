package supervisor

import (
	"errors"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// setPaused starts no sandbox. One that starts later is paused from its start.
func (s *supervisor) setPaused(_ *client, request wire.Request) (wire.Reply, error) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	paused, was := request.Op == wire.Pause, s.life.current().Paused
	set := func(paused bool) error {
		if s.sandbox == nil {
			return nil
		}
		return s.sandbox.SetPaused(paused && s.sandbox.ctx.Err() == nil)
	}
	err := set(paused)
	if err == nil && paused != was {
		err = s.life.update(func(r *store.Record) { r.Paused = paused })
	}
	if err != nil {
		return wire.Reply{}, errors.Join(err, set(was))
	}
	return wire.Reply{}, nil
}

// checkAwake refuses what would wait until the session is resumed.
func (s *supervisor) checkAwake() error {
	if s.life.current().Paused {
		return job.Invalid("session_paused", "the session is paused: go on with \"hutch session resume %s\"", s.folder.ID)
	}
	return nil
}
