package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/job"
)

// explain adds to a failure what else it ran into, and gives it the status of its phase.
func (j Subject) explain(v Verdict, s Snapshot) Verdict {
	if v.OK() || v.Status == job.Cancelled {
		return v
	}
	v.Message += j.limitsMet(s) + j.hostsRefused()
	switch j.Phase {
	case Setup:
		v.Status = job.SetupError
	case Compile:
		v.Status = job.CompileError
	case Run:
	}
	return v
}

// PlainExit reports whether it is an exit code to which explain had nothing to add, such as a limit that was met.
func (v Verdict) PlainExit() bool {
	return v.Reason == "exit_code" && !strings.Contains(v.Message, ";")
}

// raise returns the remedy for a limit that a session fixes.
func (j Subject) raise(setting string) string {
	if j.InSession {
		return "create a session with a larger " + setting
	}
	return "raise " + setting
}

func (j Subject) filesInMemory(memory Memory) string {
	if memory.Files <= memory.Limit/10 {
		return ""
	}
	clause := fmt.Sprintf("; %dm of that were files held in memory, such as those in /dev/shm", memory.Files>>20)
	if j.DiskInMemory {
		clause += " and all that it wrote: a limits.disk (--disk) above half of the memory keeps the latter on disk"
	}
	return clause
}

// limitsMet tells of the limits that end no program, and that it sees only as errors.
func (j Subject) limitsMet(s Snapshot) (clauses string) {
	if s.Pids.AtLimit {
		clauses += fmt.Sprintf("; it had reached its %d processes and threads: raise limits.pids (--pids)", s.Pids.Limit)
	} else if s.Pids.Refused {
		clauses += "; " + host.RefusedProcess + ": raise that group's pids.max (TasksMax)"
	}
	// The kernel does not say why it sends SIGSEGV, but a stack that has grown to its limit shows as memory.
	if crashed := s.Status.Signal() == syscall.SIGSEGV || s.Status.ExitStatus() == signalExitBase+int(syscall.SIGSEGV); j.Phase != Compile &&
		(s.Clues.stack || crashed && j.Limits.Stack > 0 && s.Memory.Peak >= int64(j.Limits.Stack)/4*3) {
		clauses += fmt.Sprintf("; it seems to have overflowed its %v of stack: look for endless recursion, or raise limits.stack (--stack)", j.Limits.Stack)
	}
	if j.diskWasFull(s) {
		clauses += fmt.Sprintf("; its %v of disk were full: %s", j.Limits.Disk, j.raise("limits.disk (--disk)"))
	}
	return clauses
}

// diskWasFull also knows a disk that filled between two looks. Files that were written and removed show as memory that
// was freed, beyond the program's own.
func (j Subject) diskWasFull(s Snapshot) bool {
	switch {
	case s.Disk.PastLimit || s.Disk.HostFull:
		return false // That is the verdict itself.
	case s.Disk.SeenFull || s.Disk.Room < 256<<10:
		return true
	case s.Clues.noSpace:
		return s.Memory.Freed >= min(s.Disk.Room, int64(j.Limits.Memory/2))/10*9
	}
	// The peak counts the pages of the program and its libraries, for which others were charged.
	own := max(s.Memory.Peak-min(2<<20, s.Disk.Room/2), 0)
	return !s.Memory.FreedBefore && !s.Memory.Killed && s.Memory.Freed-own >= s.Disk.Room/10*9
}

func (j Subject) hostsRefused() string {
	// Names in brackets stand for many hosts, or for a limit.
	first := slices.IndexFunc(j.Denied, func(d job.Denial) bool { return d.Kind == "host" && !strings.HasPrefix(d.Name, "(") })
	switch {
	case first < 0:
		return ""
	case j.InSession:
		return fmt.Sprintf("; it may not reach %s: create a session with --allow-host %[1]s", j.Denied[first].Name)
	}
	return fmt.Sprintf("; it may not reach %s: add that to allow_hosts (--allow-host %[1]s)", j.Denied[first].Name)
}

func (j Subject) deniedCalls() string {
	var names []string
	for _, denial := range j.Denied {
		if denial.Kind == "syscall" {
			names = append(names, denial.Name)
		}
	}
	return cmp.Or(strings.Join(names, ", "), "a denied system call")
}
