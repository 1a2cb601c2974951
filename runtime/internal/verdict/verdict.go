package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/job"
)

// Exit codes, as a shell and timeout(1) give them.
const (
	timeoutExitCode       = 124
	notExecutableExitCode = 126
	notFoundExitCode      = 127
	signalExitBase        = 128
)

// A Phase is a part of a job that has processes of its own.
type Phase int

// The phases, in order.
const (
	Setup Phase = iota
	Compile
	Run
)

// A Verdict is how a phase ended. The zero value is a success.
type Verdict struct {
	Status          job.Status
	Reason, Message string
	ExitCode        int
	Signal          string
}

// OK reports whether it is a success.
func (v Verdict) OK() bool { return v.Status == "" }

// Subject is what ran, as far as messages name it.
type Subject struct {
	Phase Phase
	// Name starts a sentence, as "the compiler" does.
	Name string
	// Language is "" for a command.
	Language, Program, Image, Workdir string
	Limits                            job.Limits
	// InSession means that the memory, the disk and the hosts are fixed.
	InSession    bool
	DiskInMemory bool
	Denied       []job.Denial
}

// Decide names the true cause of a process's end.
func Decide(subject Subject, s Snapshot) Verdict {
	v, imposed := subject.imposed(s, subject.Phase != Run)
	if !imposed {
		v = subject.exited(s)
	}
	return subject.explain(v, s)
}

// imposed says whether a limit or hutch ended it.
func (j Subject) imposed(s Snapshot, underSetupTimeout bool) (Verdict, bool) {
	wallSetting, wallTime := "limits.timeout (--timeout)", j.Limits.Timeout
	if underSetupTimeout {
		wallSetting, wallTime = "limits.setup_timeout (--setup-timeout)", j.Limits.SetupTimeout
	}
	sentence := func(format string, args ...any) string { return j.Name + " " + fmt.Sprintf(format, args...) }
	killed := signalExitBase + int(unix.SIGKILL)
	switch {
	case s.Stop == CancelStop:
		return Verdict{job.Cancelled, "cancelled", sentence("was cancelled"), signalExitBase + int(unix.SIGINT), ""}, true
	case s.KilledForDenial:
		return Verdict{job.Denied, "syscall", sentence("was killed for calling %s: allow that in seccomp (--seccomp), or set on_denial to errno",
			j.deniedCalls()), signalExitBase + int(unix.SIGSYS), ""}, true
	case s.Memory.AtLimit:
		return Verdict{job.OutOfMemory, "memory", sentence("needed more than %v of memory and was killed: %s%s",
			job.Size(s.Memory.Limit), j.raise("limits.memory (--memory)"), j.filesInMemory(s.Memory)), killed, ""}, true
	case s.Memory.Killed:
		return Verdict{job.OutOfMemory, "host_memory", sentence("was killed below its own limit, because the host or a cgroup around hutch " +
			"ran out of memory: give that more, or run fewer jobs at once"), killed, ""}, true
	case s.Disk.PastLimit:
		return Verdict{job.Failed, "disk", sentence("was stopped because the sandbox's files took more than %v of disk: write less, or %s",
			j.Limits.Disk, j.raise("limits.disk (--disk)")), killed, ""}, true
	case s.Disk.HostFull:
		return Verdict{job.Failed, "host_disk", sentence("was stopped because the host's disk is nearly full, and has lost more than the "+
			"sandbox's %v while that ran: free some under $HUTCH_HOME", j.Limits.Disk), killed, ""}, true
	case s.OutOfCPUTime:
		return Verdict{job.Timeout, "cpu_time", sentence("used more than %v of CPU time: raise limits.cpu_time (--cpu-time)", j.Limits.CPUTime), timeoutExitCode, ""}, true
	case s.Stop == WallTimeStop:
		return Verdict{job.Timeout, "wall_time", sentence("ran for more than %v and was stopped: raise %s", wallTime, wallSetting), timeoutExitCode, ""}, true
	}
	return Verdict{}, false
}

// exited is for a process that ended by itself.
func (j Subject) exited(s Snapshot) Verdict {
	v, language := j.ofStatus(s), ""
	if j.Phase == Run {
		language = j.Language
	}
	if s.Clues.filledHeap(language, v.ExitCode) {
		v.Status, v.Reason = job.OutOfMemory, "memory"
		v.Message = fmt.Sprintf("%s filled its runtime's heap: %s", j.Name, j.raise("limits.memory (--memory)"))
		if language == "" {
			v.Message += ", or the heap that the command itself sets"
		}
	}
	return v
}

func (j Subject) ofStatus(s Snapshot) Verdict {
	switch {
	case s.NoWorkdir != 0:
		return Verdict{job.Failed, "workdir", fmt.Sprintf("the working directory %.200q cannot be entered (%v): choose another workdir", j.Workdir, s.NoWorkdir), notExecutableExitCode, ""}
	case errors.Is(s.NotRun, fs.ErrNotExist):
		return Verdict{job.Failed, "command_not_found", fmt.Sprintf("%.200q, or the interpreter that it names, is not in the image %q: check the name, or choose another image (--image)",
			j.Program, j.Image), notFoundExitCode, ""}
	case s.NotRun == syscall.E2BIG:
		return Verdict{job.Failed, "not_executable", "the arguments and variables are more than Linux passes to a program: use stdin or files", notExecutableExitCode, ""}
	case s.NotRun != 0:
		return Verdict{job.Failed, "not_executable", fmt.Sprintf("%.200q cannot be run (%v): check its mode and its #! line", j.Program, s.NotRun), notExecutableExitCode, ""}
	case s.Status.Signaled():
		signal := s.Status.Signal()
		name := cmp.Or(unix.SignalName(signal), fmt.Sprint("SIG", int(signal)))
		return Verdict{job.Signaled, "signal", fmt.Sprintf("%s was ended by %s", j.Name, name), signalExitBase + int(signal), name}
	case s.Status.ExitStatus() != 0:
		return Verdict{job.Failed, "exit_code", fmt.Sprintf("%s exited with code %d", j.Name, s.Status.ExitStatus()), s.Status.ExitStatus(), ""}
	}
	return Verdict{}
}
