package session

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// FileEvent has the Name below a watched folder, the absolute Path, and the Type of a change: "create", "write",
// "remove", "rename" or "chmod".
type FileEvent = wire.FileEvent

// Watch calls ready once it follows a folder, and then each for every change, until that fails or ctx ends.
func (s *Session) Watch(ctx context.Context, path string, recursive bool, ready func(), each func(FileEvent) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	frames := &cancellingWriter{cancel: cancel, Writer: writerFunc(func(frame []byte) error {
		var events []FileEvent
		err := json.Unmarshal(frame, &events)
		for i := 0; i < len(events) && err == nil; i++ {
			err = each(events[i])
		}
		return err
	})}
	request := watchRequest(path, recursive)
	request.Attached = true
	_, err := s.callNoting(ctx, request, Streams{Stdout: frames}, on(wire.KindReady, ready))
	return cmp.Or(frames.err, err)
}

// StartWatcher is [Session.Watch] for a caller that polls. The session keeps the events until the watcher is stopped.
func (s *Session) StartWatcher(ctx context.Context, path string, recursive bool) (watcher string, err error) {
	reply, err := s.call(ctx, watchRequest(path, recursive), Streams{})
	return reply.Name, err
}

// WatcherEvents returns those since it was last called.
func (s *Session) WatcherEvents(ctx context.Context, watcher string) ([]FileEvent, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.WatcherEvents, Target: watcher}, Streams{})
	return reply.Events, err
}

// StopWatcher ends one.
func (s *Session) StopWatcher(ctx context.Context, watcher string) error {
	_, err := s.call(ctx, wire.Request{Op: wire.StopWatcher, Target: watcher}, Streams{})
	return err
}

func watchRequest(path string, recursive bool) wire.Request {
	request := wire.Request{Op: wire.Watch, Path: path}
	if recursive {
		request.Number = 1
	}
	return request
}

// A writerFunc gets one whole frame at each call.
type writerFunc func([]byte) error

func (f writerFunc) Write(data []byte) (int, error) { return len(data), f(data) }
