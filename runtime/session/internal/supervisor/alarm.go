package supervisor

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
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
