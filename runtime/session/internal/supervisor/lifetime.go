package supervisor

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// lifetime holds a session's record, and ends when its time is up or end is called.
type lifetime struct {
	context.Context
	end    context.CancelCauseFunc
	folder store.Folder
	alarm  *alarm

	endsWithLauncher atomic.Bool

	mutex  sync.Mutex
	record store.Record
	// users counts the requests and processes under way.
	users int
}

func (l *lifetime) expireIfDue() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.users > 0 {
		l.markUsed()
	}
	if l.record.Expired() {
		l.end(errExpired)
	}
}

func (l *lifetime) countUsers(change int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.users += change
	l.markUsed()
}

// markUsed renews a session that ends when it is idle. The caller holds the mutex.
func (l *lifetime) markUsed() {
	if l.record.Idle != 0 {
		l.record.UsedAt = l.folder.MarkUsed()
		_ = l.setAlarm() // The one that is set rings sooner, and then this is tried again.
	}
}

// setAlarm rings early while the session is in use, so that the disk shows that even if the supervisor is killed.
func (l *lifetime) setAlarm() error {
	end := l.record.End()
	if soon := time.Now().Add(min(time.Minute, time.Duration(l.record.Idle/3))); l.users > 0 && l.record.Idle != 0 && soon.Before(end) {
		end = soon
	}
	return l.alarm.set(end)
}

// after returns the end of a lifetime, which is zero for one without end.
func after(start time.Time, ttl job.Duration) time.Time {
	if start.IsZero() || ttl == job.Forever {
		return time.Time{}
	}
	return start.Add(time.Duration(ttl)).UTC().Truncate(time.Millisecond)
}

// extend moves the end of the session. A policy's ceiling holds for the time that is then left.
func (l *lifetime) extend(request wire.Request) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	record := l.record
	if request.Op == wire.SetTTL {
		record.ExpiresAt, record.Idle = time.Now(), 0
	}
	if record.ExpiresAt = after(record.ExpiresAt, request.TTL); request.TTL > job.Forever-record.Idle {
		record.Idle = 0
	} else if record.Idle != 0 {
		record.Idle += request.TTL
	}
	left := job.Forever
	if end := record.End(); !end.IsZero() {
		left = job.Duration(time.Until(end).Truncate(time.Second))
	}
	rules, err := policy.Load(cmp.Or(request.Rules.Policy, record.Rules.Policy))
	if err = cmp.Or(err, rules.CheckTTL(left)); err != nil {
		return err
	}
	return l.save(record)
}

// update saves a changed copy of the Record, whose lists the change must not write to.
func (l *lifetime) update(change func(*store.Record)) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	record := l.record
	change(&record)
	return l.save(record)
}

// save makes a Record the session's. The caller holds the mutex.
func (l *lifetime) save(record store.Record) error {
	if err := l.Err(); err != nil {
		return err
	}
	if err := l.folder.Save(record); err != nil {
		return err
	}
	l.record, l.record.UsedAt = record, time.Now()
	return l.setAlarm()
}

func (l *lifetime) current() store.Record {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.record
}

// loseLauncher ends a session that is not whole yet, or that lasts only as long as its creator.
func (l *lifetime) loseLauncher() {
	if l.current().CreatedAt.IsZero() || l.endsWithLauncher.Load() {
		l.end(errRemoved)
	}
}

// whyEnded is the error of a request that the end of the session cut short.
func (l *lifetime) whyEnded() *job.Error {
	switch cause := context.Cause(l); {
	case errors.Is(cause, errExpired):
		return &job.Error{Status: job.InvalidJob, Reason: "session_expired", Message: "the session expired meanwhile: give it a longer --ttl, or extend it in time"}
	case errors.Is(cause, errRemoved):
		return &job.Error{Status: job.InvalidJob, Reason: "session_unknown", Message: "the session was removed meanwhile"}
	}
	return wire.Lost("its supervisor was stopped")
}

func (s *supervisor) extend(_ *client, request wire.Request) (wire.Reply, error) {
	return wire.Reply{}, s.life.extend(request)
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
