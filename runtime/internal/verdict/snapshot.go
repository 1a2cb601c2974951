// Package verdict decides a status, a reason and a message from a snapshot of a process that has ended. It is pure: it
// makes no system call, and knows nothing of how the snapshot was taken.
package verdict

import (
	"syscall"
	"time"

	"github.com/hutch/hutch/runtime/job"
)

// A Stop is why hutch ended a process that was still running.
type Stop int

// The reasons to stop.
const (
	NotStopped Stop = iota
	WallTimeStop
	CPUTimeStop
	MemoryStop
	CancelStop
)

// Snapshot is all that is known of a process tree, or of one cell in it, at its end.
type Snapshot struct {
	Status syscall.WaitStatus
	// NotRun is why exec failed, and NoWorkdir why the working directory could not be entered.
	NotRun, NoWorkdir syscall.Errno

	Stop                          Stop
	KilledForDenial, OutOfCPUTime bool
	Wall, CPU, Throttled          time.Duration

	Memory Memory
	Pids   Pids
	Disk   Disk
	Clues  Clues
}

// Memory is in bytes.
type Memory struct {
	// Limit is 0 for none.
	Limit, Peak int64
	// Killed is set after an out-of-memory kill, and AtLimit if Limit was its cause.
	Killed, AtLimit bool
	// Files is what files held in memory took at the kill.
	Files int64
	// Freed is how far the cgroup, page cache included, is below its peak. FreedBefore means that it had an earlier use.
	Freed       int64
	FreedBefore bool
}

// Pids tells of forks that were refused, and whether Limit was the cause.
type Pids struct {
	Limit            int
	Refused, AtLimit bool
}

// Disk tells how the sandbox's disk fared.
type Disk struct {
	// Room is what is free now.
	Room     int64
	SeenFull bool
	// Where there is no quota, hutch stops it once the files pass the limit, or the host's disk is nearly full.
	PastLimit, HostFull bool
}

// Usage returns the cost.
func (s Snapshot) Usage() job.Usage {
	peak := s.Memory.Peak
	// The pages of libraries are resident for the program, but may count against another group's limit.
	if limit := s.Memory.Limit; limit > 0 && (peak > limit || s.Memory.AtLimit) {
		peak = limit
	}
	return job.Usage{WallMS: milliseconds(s.Wall), CPUMS: milliseconds(s.CPU), ThrottledMS: milliseconds(s.Throttled), PeakMemoryBytes: peak}
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
