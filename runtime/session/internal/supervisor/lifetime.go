package supervisor

import (
	"cmp"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// alarm rings at a time of the wall clock. Go's timers would stand still while the host is suspended.
type alarm struct{ fd int }

func newAlarm(ring func()) (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	go func() {
		timer := os.NewFile(uintptr(fd), "alarm")
		for count := make([]byte, 8); ; ring() {
			if _, err := timer.Read(count); err != nil {
				return
			}
		}
	}()
	return &alarm{fd}, nil
}

// set replaces the time to ring at. Zero is never.
func (a *alarm) set(at time.Time) error {
	var setting unix.ItimerSpec
	if !at.IsZero() {
		setting.Value = unix.Timespec{Sec: at.Unix(), Nsec: int64(at.Nanosecond())}
	}
	return os.NewSyscallError("timerfd_settime", unix.TimerfdSettime(a.fd, unix.TFD_TIMER_ABSTIME, &setting, nil))
}

func (s *supervisor) expireIfDue() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.users > 0 {
		s.markUsed()
	}
	if s.record.Expired() {
		s.end(errExpired)
	}
}

func (s *supervisor) countUsers(change int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.users += change
	s.markUsed()
}

// markUsed renews a session that ends when it is idle. The caller holds the mutex.
func (s *supervisor) markUsed() {
	if s.record.Idle != 0 {
		s.record.UsedAt = s.folder.MarkUsed()
		_ = s.setAlarm() // The one that is set rings sooner, and then this is tried again.
	}
}

// setAlarm rings early while the session is in use, so that the disk shows that even if the supervisor is killed.
func (s *supervisor) setAlarm() error {
	end := s.record.End()
	if soon := time.Now().Add(min(time.Minute, time.Duration(s.record.Idle/3))); s.users > 0 && s.record.Idle != 0 && soon.Before(end) {
		end = soon
	}
	return s.alarm.set(end)
}

// after returns the end of a lifetime, which is zero for one without end.
func after(start time.Time, ttl job.Duration) time.Time {
	if start.IsZero() || ttl == job.Forever {
		return time.Time{}
	}
	return start.Add(time.Duration(ttl)).UTC().Truncate(time.Millisecond)
}

// extend moves the end of the session. A policy's ceiling holds for the time that is then left.
func (s *supervisor) extend(request wire.Request) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	record := s.record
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
	return s.save(record)
}

// save makes a Record the session's. The caller holds the mutex.
func (s *supervisor) save(record store.Record) error {
	if err := s.life.Err(); err != nil {
		return err
	}
	if err := s.folder.Save(record); err != nil {
		return err
	}
	s.record, s.record.UsedAt = record, time.Now()
	return s.setAlarm()
}
