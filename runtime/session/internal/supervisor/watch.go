package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"path"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/watch"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

func (s *supervisor) watch(c *client, request wire.Request) (wire.Reply, error) {
	box, err := s.acquire(c.ctx)
	if err != nil {
		return wire.Reply{}, err
	}
	var watcher *watch.Watcher
	top, err := s.locateTarget(box, request.Path)
	if err == nil {
		watcher, err = s.watchers.New(box.Root(), path.Clean(top), request.Number == 1)
	}
	if err != nil {
		box.users.Done()
		return wire.Reply{}, err
	}
	ctx, stop := context.WithCancel(box.ctx)
	go func() {
		defer box.users.Done()
		watcher.Run(ctx)
	}()
	name, err := s.watchers.Add(watcher, stop)
	if err != nil || !request.Attached {
		return wire.Reply{Name: name}, err
	}
	defer s.watchers.Remove(name)
	for err = c.post(wire.KindReady, nil); err == nil; {
		var events []wire.FileEvent
		if events, err = s.takeEvents(watcher); len(events) > 0 {
			payload, _ := json.Marshal(events)
			err = c.post(wire.KindStdout, payload)
		} else if err == nil {
			select {
			case <-watcher.Changed():
			case <-c.ctx.Done():
				err = c.ctx.Err()
			}
		}
	}
	return wire.Reply{}, err
}

func (s *supervisor) takeEvents(watcher *watch.Watcher) ([]wire.FileEvent, error) {
	events, err := watcher.Take()
	switch {
	case err != nil && s.life.Err() != nil:
		err = s.life.whyEnded()
	case errors.Is(err, errRolledBack), errors.Is(err, errRestarted):
		err = job.Invalid("watcher_unknown", "the watcher ended with a rollback or a restart of the session: start another")
	}
	return events, err
}

func (s *supervisor) watcherEvents(_ *client, request wire.Request) (reply wire.Reply, err error) {
	watcher, err := s.watchers.Find(request.Target)
	if err == nil {
		reply.Events, err = s.takeEvents(watcher)
	}
	if err != nil {
		s.watchers.Remove(request.Target)
	}
	return reply, err
}

func (s *supervisor) stopWatcher(_ *client, request wire.Request) (wire.Reply, error) {
	_, err := s.watchers.Find(request.Target)
	s.watchers.Remove(request.Target)
	return wire.Reply{}, err
}
