package process

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/procfs"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
)

// Clock holds the limits on time.
type Clock struct {
	Wall, CPU job.Duration
	// CPUs is how quickly CPU time can pass.
	CPUs float64
	// Excused, if set, returns how much of the wall time so far does not count.
	Excused func() time.Duration
}

// A Span is a stretch of a process's life, against which limits are counted: all of it, or one cell.
type Span struct {
	process *Process
	clock   Clock
	began   time.Time
	// These are the counters at its start. Those of a first span need no reading.
	first        bool
	before       cgroup.Usage
	throttled    time.Duration
	refusedForks int64

	stop     verdict.Stop
	took     time.Duration
	peak     int64
	diskFull bool
}

// Wait is for a process that has one span. It kills the tree if a limit is reached, or else unless leave is set.
func (p *Process) Wait(ctx context.Context, clock Clock, leave bool) (verdict.Snapshot, error) {
	span := p.Begin(clock)
	var err error
	if span.Await(ctx, p.Exited) != verdict.NotStopped || !leave {
		err = p.Kill()
	}
	return span.Snapshot(false), cmp.Or(err, p.Exit.Err)
}

// Begin starts the clock.
func (p *Process) Begin(clock Clock) *Span {
	s := &Span{process: p, clock: clock, first: !p.timed}
	// The program runs before its first span begins.
	if p.timed, s.refusedForks = true, p.refusedBefore; !s.first {
		s.before = p.place.Group.Usage()
		resetPeakResident(p.PID)
	}
	if p.place.Limiter != p.place.Group {
		if s.throttled = p.place.Limiter.Usage().Throttled; !s.first {
			s.refusedForks = p.place.refusals()
		}
	}
	s.began, _ = p.place.Downtime.Now()
	return s
}

// Restart sets the clock anew.
func (s *Span) Restart(clock Clock) {
	s.clock, s.before.CPU = clock, s.process.place.Group.Usage().CPU
	s.began, _ = s.process.place.Downtime.Now()
}

// Await returns when done is closed, or with the reason to stop. It kills nothing.
func (s *Span) Await(ctx context.Context, done <-chan struct{}) verdict.Stop {
	s.process.place.DiskWatch.Wake()
	s.stop = s.watch(ctx, done)
	s.took = s.elapsed()
	s.process.place.DiskWatch.Check()
	if !s.process.HasExited() {
		s.peak = max(s.peak, peakResidentOf(s.process.PID))
	}
	return s.stop
}

func (s *Span) elapsed() time.Duration {
	now, _ := s.process.place.Downtime.Now()
	if s.clock.Excused != nil {
		return max(now.Sub(s.began)-s.clock.Excused(), 0)
	}
	return now.Sub(s.began)
}

func (s *Span) watch(ctx context.Context, done <-chan struct{}) verdict.Stop {
	place := s.process.place
	disk := watchQuota(place.DiskRoom, place.DiskSize)
	defer func() { s.diskFull = disk.stop() || s.diskFull }()
	wallTime, cpuTime := time.Duration(s.clock.Wall), time.Duration(s.clock.CPU)
	var used time.Duration
	for {
		var check <-chan time.Time
		_, thawed := place.Downtime.Now()
		if thawed == nil {
			check = time.After(min(CheckInterval, wallTime-s.elapsed(), max(time.Duration(float64(cpuTime-used)/(s.clock.CPUs+1)), time.Millisecond)))
		} else {
			s.diskFull = disk.stop() || s.diskFull // A paused sandbox wakes nothing on the host.
		}
		select {
		case <-done:
			return verdict.NotStopped
		case <-ctx.Done():
			return verdict.CancelStop
		case <-check:
		case <-thawed:
			disk = watchQuota(place.DiskRoom, place.DiskSize)
		}
		s.sampleMemory()
		usage := place.Group.Usage()
		if usage.CPU-s.before.CPU > used {
			place.DiskWatch.Wake()
		}
		switch used = usage.CPU - s.before.CPU; {
		case IsClosed(done):
			return verdict.NotStopped
		case usage.OOMKills > s.before.OOMKills:
			return verdict.MemoryStop
		case used >= cpuTime:
			return verdict.CPUTimeStop
		case s.elapsed() >= wallTime:
			return verdict.WallTimeStop
		}
	}
}

// Snapshot reads the counters. Those that only explain a failure are read if it shows one, or the caller knows of one.
func (s *Span) Snapshot(failed bool) verdict.Snapshot {
	p, group, limiter := s.process, s.process.place.Group, s.process.place.Limiter
	usage := group.Usage()
	if limiter != group {
		usage.Throttled += limiter.Usage().Throttled - s.throttled - s.before.Throttled
	}
	s.sampleMemory()
	cpu := usage.CPU - s.before.CPU
	snapshot := verdict.Snapshot{
		Stop: s.stop, KilledForDenial: p.KilledForDenial(), OutOfCPUTime: cpu >= time.Duration(s.clock.CPU),
		Wall: s.took, CPU: cpu, Throttled: usage.Throttled,
		Memory: verdict.Memory{Limit: limiter.Limits().Memory, Peak: s.peak, Killed: usage.OOMKills > s.before.OOMKills, FreedBefore: !s.first},
		Disk:   p.diskSnapshot(s.diskFull),
	}
	if p.HasExited() {
		snapshot.Status, snapshot.NotRun, snapshot.NoWorkdir = p.Exit.Status, p.Exit.NotRun, p.Exit.NoWorkdir
		snapshot.Memory.Peak = max(s.peak, p.Exit.PeakResident)
	}
	if snapshot.Memory.Killed && limiter.ReachedMemoryLimit() {
		snapshot.Memory.AtLimit, snapshot.Memory.Files = true, limiter.Memory().Shared
	}
	if failed || snapshot.Status != 0 || s.stop != verdict.NotStopped || snapshot.Memory.Killed || snapshot.OutOfCPUTime {
		refused := p.place.refusals() > s.refusedForks
		if group.Limits().Pids != 0 && group.ReachedPidsLimit() {
			limiter = group
		}
		snapshot.Pids = verdict.Pids{Limit: limiter.Limits().Pids, Refused: refused, AtLimit: refused && limiter.ReachedPidsLimit()}
		snapshot.Disk.Room, snapshot.Memory.Freed = p.place.DiskRoom(), group.FreedMemory()
	}
	return snapshot
}

func (s *Span) sampleMemory() {
	memory := s.process.place.Group.Memory()
	s.peak = max(s.peak, memory.Anonymous+memory.Shared)
}

// refusals are counted in the group that forked, or on newer kernels in the one whose limit refused.
func (p Place) refusals() int64 {
	if p.Limiter == p.Group {
		return p.Group.RefusedForks()
	}
	return p.Group.RefusedForks() + p.Limiter.RefusedForks()
}

// peakResidentOf returns 0 for a process that has gone.
func peakResidentOf(pid int) (bytes int64) {
	_, _ = fmt.Sscan(procfs.StatusField(pid, "VmHWM"), &bytes)
	return bytes << 10
}

func resetPeakResident(pid int) {
	if file, err := os.OpenFile(fmt.Sprintf("/proc/%d/clear_refs", pid), os.O_WRONLY, 0); err == nil {
		_, _ = file.WriteString("5") // If this fails, the peak is that since the process's start.
		_ = file.Close()
	}
}
