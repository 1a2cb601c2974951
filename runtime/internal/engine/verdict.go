package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/job"
)

// Exit codes, as a shell and timeout(1) give them.
const (
	timeoutExitCode       = 124
	notExecutableExitCode = 126
	notFoundExitCode      = 127
	signalExitBase        = 128
)

// A verdict is how a step ended.
type verdict struct {
	status          job.Status
	reason, message string
	exitCode        int
	signal          string
}

// judge records the cost of a task's span and the true cause of its end.
func (s *Sandbox) judge(o *order, t task, span *span, stopped stop, result *job.Result) {
	v, imposed := span.imposedVerdict(o, t, stopped, result)
	if !imposed {
		v = exitVerdict(o, t, span)
	}
	s.record(o, t, span, v, result)
}

// imposedVerdict records the span's cost, and says whether a limit or hutch ended it.
func (s *span) imposedVerdict(o *order, t task, stopped stop, result *job.Result) (verdict, bool) {
	usage := s.group.Usage()
	if s.limiter != s.group {
		usage.Throttled = s.limiter.Usage().Throttled - s.throttled
	}
	cpu := usage.CPU - s.before.CPU
	if s.sampleMemory(); closed(s.Exited) {
		s.peakResident = max(s.peakResident, s.Exit.PeakResident)
	}
	// The pages of libraries are resident for the program, but may count against another group's limit.
	peak := max(s.peakSampled, s.peakResident)
	if limit := s.limiter.Limits().Memory; limit > 0 {
		peak = min(peak, limit)
	}
	result.Usage = job.Usage{WallMS: milliseconds(s.took), CPUMS: milliseconds(cpu), ThrottledMS: milliseconds(usage.Throttled), PeakMemoryBytes: peak}

	wallSetting, wallTime := "limits.timeout (--timeout)", o.Limits.Timeout
	if t.phase != runPhase {
		wallSetting, wallTime = "limits.setup_timeout (--setup-timeout)", o.Limits.SetupTimeout
	}
	sentence := func(format string, args ...any) string { return t.subject + " " + fmt.Sprintf(format, args...) }
	killed, outOfMemory := signalExitBase+int(unix.SIGKILL), usage.OOMKills > s.before.OOMKills
	switch {
	case stopped == cancelStop:
		return verdict{job.Cancelled, "cancelled", sentence("was cancelled"), signalExitBase + int(unix.SIGINT), ""}, true
	case s.killedForDenial.Load():
		return verdict{job.Denied, "syscall", sentence("was killed for calling %s: allow that in seccomp (--seccomp), or set on_denial to errno",
			deniedCalls(result)), signalExitBase + int(unix.SIGSYS), ""}, true
	case outOfMemory && s.limiter.ReachedMemoryLimit():
		limit, cause := s.limiter.Limits().Memory, ""
		if files := s.limiter.Memory().Shared; files > limit/10 {
			cause = fmt.Sprintf("; %dm of that were files held in memory, such as those in /dev/shm", files>>20)
			if !o.needsDisk() && o.SessionID == "" {
				cause += " and all that it wrote: a limits.disk (--disk) above half of the memory keeps the latter on disk"
			}
		}
		result.Usage.PeakMemoryBytes = limit
		return verdict{job.OutOfMemory, "memory", sentence("needed more than %v of memory and was killed: %s%s",
			job.Size(limit), o.raise("limits.memory (--memory)"), cause), killed, ""}, true
	case outOfMemory:
		return verdict{job.OutOfMemory, "host_memory", sentence("was killed below its own limit, because the host or a cgroup around hutch " +
			"ran out of memory: give that more, or run fewer jobs at once"), killed, ""}, true
	case cpu >= s.cpuTime:
		return verdict{job.Timeout, "cpu_time", sentence("used more than %v of CPU time: raise limits.cpu_time (--cpu-time)", o.Limits.CPUTime), timeoutExitCode, ""}, true
	case stopped == wallTimeStop:
		return verdict{job.Timeout, "wall_time", sentence("ran for more than %v and was stopped: raise %s", wallTime, wallSetting), timeoutExitCode, ""}, true
	}
	return verdict{}, false
}

// raise returns the remedy for a limit that a session fixes.
func (o *order) raise(setting string) string {
	if o.isStep {
		return "create a session with a larger " + setting
	}
	return "raise " + setting
}

// exitVerdict is for a process that ended by itself.
func exitVerdict(o *order, t task, span *span) verdict {
	v, language := statusVerdict(o, t, span), ""
	if o.language != nil && t.phase == runPhase {
		language = o.Language
	}
	if span.clues.filledHeap(language, v.exitCode) {
		v.status, v.reason = job.OutOfMemory, "memory"
		v.message = fmt.Sprintf("%s filled its runtime's heap: %s", t.subject, o.raise("limits.memory (--memory)"))
		if language == "" {
			v.message += ", or the heap that the command itself sets"
		}
	}
	return v
}

func statusVerdict(o *order, t task, span *span) verdict {
	exit := span.Exit
	switch {
	case exit.NoWorkdir != 0:
		return verdict{job.Failed, "workdir", fmt.Sprintf("the working directory %s cannot be entered (%v): choose another workdir", quote(o.Workdir), exit.NoWorkdir), notExecutableExitCode, ""}
	case errors.Is(exit.NotRun, fs.ErrNotExist):
		return verdict{job.Failed, "command_not_found", fmt.Sprintf("%s, or the interpreter that it names, is not in the image %q: check the name, or choose another image (--image)",
			quote(t.argv[0]), o.Image), notFoundExitCode, ""}
	case exit.NotRun == syscall.E2BIG:
		return verdict{job.Failed, "not_executable", "the arguments and variables are more than Linux passes to a program: use stdin or files", notExecutableExitCode, ""}
	case exit.NotRun != 0:
		return verdict{job.Failed, "not_executable", fmt.Sprintf("%s cannot be run (%v): check its mode and its #! line", quote(t.argv[0]), exit.NotRun), notExecutableExitCode, ""}
	case exit.Status.Signaled():
		signal := exit.Status.Signal()
		name := cmp.Or(unix.SignalName(signal), fmt.Sprint("SIG", int(signal)))
		return verdict{job.Signaled, "signal", fmt.Sprintf("%s was ended by %s", t.subject, name), signalExitBase + int(signal), name}
	case exit.Status.ExitStatus() != 0:
		return verdict{job.Failed, "exit_code", fmt.Sprintf("%s exited with code %d", t.subject, exit.Status.ExitStatus()), exit.Status.ExitStatus(), ""}
	}
	return verdict{status: job.OK}
}

// record puts a verdict into result. A failure's message also names the limits that the step ran into.
func (s *Sandbox) record(o *order, t task, span *span, v verdict, result *job.Result) {
	if v.status != job.OK && v.status != job.Cancelled {
		v.message += s.limitsMet(o, span) + hostsRefused(o, result.Denied)
		switch t.phase {
		case setupPhase:
			v.status = job.SetupError
		case compilePhase:
			v.status = job.CompileError
		case runPhase:
		}
	}
	result.Status, result.Success, result.Reason, result.Message = v.status, v.status == job.OK, v.reason, v.message
	result.ExitCode, result.Signal = v.exitCode, v.signal
}

// limitsMet tells of the limits that end no program, and that it sees only as errors.
func (s *Sandbox) limitsMet(o *order, span *span) (clauses string) {
	if span.refusals() > span.refusedForks {
		if span.limiter.ReachedPidsLimit() {
			clauses += fmt.Sprintf("; it had reached its %d processes and threads: raise limits.pids (--pids)", span.limiter.Limits().Pids)
		} else {
			clauses += "; a cgroup around hutch refused it a process or thread: raise that group's pids.max (TasksMax)"
		}
	}
	if s.diskWasFull(o, span) {
		clauses += fmt.Sprintf("; its %v of disk were full: %s", o.Limits.Disk, o.raise("limits.disk (--disk)"))
	}
	return clauses
}

// diskWasFull also knows a disk that filled between two looks. Files that were written and removed show as memory that
// was freed, beyond the program's own.
func (s *Sandbox) diskWasFull(o *order, span *span) bool {
	room := s.root.Room()
	if span.diskFull || room < 256<<10 {
		return true
	}
	freed := span.group.FreedMemory()
	if span.clues.noSpace {
		return freed >= min(room, int64(o.Limits.Memory/2))/10*9
	}
	return span.before == (cgroup.Usage{}) && span.group.Usage().OOMKills == 0 && freed-max(span.peakSampled, span.peakResident) >= room/10*9
}

func hostsRefused(o *order, denied []job.Denial) string {
	// Names in brackets stand for many hosts, or for a limit.
	first := slices.IndexFunc(denied, func(d job.Denial) bool { return d.Kind == "host" && !strings.HasPrefix(d.Name, "(") })
	switch {
	case first < 0:
		return ""
	case o.isStep:
		return fmt.Sprintf("; it may not reach %s: create a session with --allow-host %[1]s", denied[first].Name)
	}
	return fmt.Sprintf("; it may not reach %s: add that to allow_hosts (--allow-host %[1]s)", denied[first].Name)
}

func deniedCalls(result *job.Result) string {
	var names []string
	for _, denial := range result.Denied {
		if denial.Kind == "syscall" {
			names = append(names, denial.Name)
		}
	}
	return cmp.Or(strings.Join(names, ", "), "a denied system call")
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func quote(text string) string { return fmt.Sprintf("%.200q", text) }
