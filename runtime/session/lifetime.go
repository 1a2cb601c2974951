package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// Extend adds to the session's lifetime.
func (s *Session) Extend(ctx context.Context, by time.Duration) (Info, error) {
	return s.moveEnd(ctx, wire.Extend, job.Duration(by))
}

// SetTTL makes the session end ttl from now, which may be sooner than it would have.
func (s *Session) SetTTL(ctx context.Context, ttl time.Duration) (Info, error) {
	return s.moveEnd(ctx, wire.SetTTL, job.Duration(ttl))
}

func (s *Session) moveEnd(ctx context.Context, op wire.Op, ttl job.Duration) (Info, error) {
	if err := checkTTL(ttl); err != nil {
		return Info{}, err
	}
	if _, err := s.call(ctx, wire.Request{Op: op, TTL: ttl}, Streams{}); err != nil {
		return Info{}, err
	}
	info, err := s.Info()
	if reason(err) == "session_expired" { // A life so short that it is over already is no failure.
		return Info{ID: s.ID(), State: "stopped", ExpiresAt: time.Now().UTC().Truncate(time.Millisecond)}, nil
	}
	return info, err
}

// EndWithCaller has the session removed when the handle is closed or this process ends, even by SIGKILL.
func (s *Session) EndWithCaller(ctx context.Context) error {
	tie, cut := context.WithCancel(context.WithoutCancel(ctx))
	tied, over := make(chan struct{}), make(chan struct{})
	begun := sync.OnceFunc(func() { close(tied) })
	var err error
	go func() {
		defer close(over)
		err = s.keepCalling(tie, wire.Tie, on(wire.KindBegun, begun))
	}()
	s.mutex.Lock()
	earlier := s.untie
	s.untie = func() {
		if cut(); earlier != nil {
			earlier()
		}
		<-over
	}
	s.mutex.Unlock()
	select {
	case <-tied:
		return nil
	case <-over:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func reason(err error) string {
	if failed, ok := errors.AsType[*job.Error](err); ok {
		return failed.Reason
	}
	return ""
}

// Remove removes the session with this id, even one that is damaged.
func Remove(ctx context.Context, id string, options sandbox.Options) error {
	s, err := open(id, options)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.Remove(ctx)
}

// Remove ends the session and deletes its files. A step that is running is cancelled.
func (s *Session) Remove(ctx context.Context) error {
	request, err := wire.Request{Op: wire.Remove}.Encode()
	if err != nil {
		return err
	}
	found := false
	return s.poll(ctx, func() (done bool, err error) {
		lock, err := s.folder.Lock()
		switch {
		case errors.Is(err, fs.ErrNotExist) && found:
			return true, nil
		case errors.Is(err, fs.ErrNotExist):
			return true, s.folder.Missing()
		case lock != nil:
			defer lock.Close()
			return true, discard(s.folder, false)
		}
		found = true
		conn, dialErr := s.dial()
		if conn == nil {
			return false, cmp.Or(err, dialErr)
		}
		if _, err = exchange(ctx, conn, request, Streams{}, func(wire.Kind, *wire.Conn) {}); reason(err) == wire.LostReason || errors.Is(err, errNotBegun) {
			return false, nil
		}
		return true, err
	})
}

// Sweep removes the sessions that have no supervisor to do it: those that expired after theirs died, and those that
// were never finished, with the checkpoints that only they needed. [Create] and [List] call it.
func Sweep(options sandbox.Options) error {
	home, err := host.Home(options.Home)
	if err != nil {
		return err
	}
	folders, err := store.All(home)
	for _, folder := range folders {
		err = errors.Join(err, sweep(folder))
	}
	return errors.Join(err, store.SweepLayers(home))
}

func sweep(folder store.Folder) error {
	if folder.Owned() {
		return nil
	}
	if over, _ := isOver(folder); !over {
		return nil
	}
	lock, err := folder.Lock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if lock == nil {
		return err
	}
	defer lock.Close()
	_, err = clearIfOver(folder)
	return err
}

// isOver is false for a session that cannot be read: only its owner may decide to lose it.
func isOver(folder store.Folder) (over, expired bool) {
	record, err := folder.Load()
	expired = err == nil && record.Expired()
	return expired || !folder.HasRecord(), expired
}

// clearIfOver needs the session's lock.
func clearIfOver(folder store.Folder) (cleared bool, err error) {
	over, expired := isOver(folder)
	if !over {
		return false, nil
	}
	return true, discard(folder, expired)
}

// discard removes a session in place of its dead supervisor.
func discard(folder store.Folder, expired bool) error {
	if err := folder.Retire(expired); err != nil {
		return err
	}
	return errors.Join(instance.Sweep(folder.Home), folder.Delete())
}
