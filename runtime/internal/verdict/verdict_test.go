package verdict

import (
	"cmp"
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/hutch/hutch/runtime/job"
)

func exited(code int) syscall.WaitStatus { return syscall.WaitStatus(code << 8) }

func cluesOf(pieces ...string) (c Clues) {
	for _, piece := range pieces {
		c.Read([]byte(piece))
	}
	return c
}

func TestDecide(t *testing.T) {
	const killed, mebibyte = syscall.WaitStatus(syscall.SIGKILL), 1 << 20
	full := Memory{Limit: 64 * mebibyte, Killed: true, AtLimit: true}
	javaHeap := cluesOf(`Exception in thread "main" java.lang.OutOfMem`, "oryError: Java heap space")
	host := []job.Denial{{Kind: "host", Name: "(other hosts)"}, {Kind: "host", Name: "a.example"}}
	for name, c := range map[string]struct {
		subject  Subject
		snapshot Snapshot
		cell     *Cell
		status   job.Status
		reason   string
		code     int
		says     string
	}{
		"success":                       {subject: Subject{Denied: host}},
		"an exit code":                  {snapshot: Snapshot{Status: exited(3)}, status: job.Failed, reason: "exit_code", code: 3, says: "code 3"},
		"a signal":                      {snapshot: Snapshot{Status: 11}, status: job.Signaled, reason: "signal", code: 139, says: "SIGSEGV"},
		"no program":                    {snapshot: Snapshot{NotRun: syscall.ENOENT}, status: job.Failed, reason: "command_not_found", code: 127, says: "--image"},
		"no folder":                     {snapshot: Snapshot{NoWorkdir: syscall.EACCES}, status: job.Failed, reason: "workdir", code: 126},
		"a timeout, not its kill":       {snapshot: Snapshot{Status: killed, Stop: WallTimeStop}, status: job.Timeout, reason: "wall_time", code: 124, says: "(--timeout)"},
		"CPU time, though it succeeded": {snapshot: Snapshot{OutOfCPUTime: true}, status: job.Timeout, reason: "cpu_time", code: 124},
		"memory before time":            {snapshot: Snapshot{Memory: full, Stop: WallTimeStop}, status: job.OutOfMemory, reason: "memory", code: 137, says: "more than 64m"},
		"the host's memory":             {snapshot: Snapshot{Memory: Memory{Killed: true}}, status: job.OutOfMemory, reason: "host_memory", code: 137},
		"memory in a session":           {subject: Subject{InSession: true}, snapshot: Snapshot{Memory: full}, status: job.OutOfMemory, reason: "memory", code: 137, says: "create a session"},
		"a cancellation before all":     {snapshot: Snapshot{Memory: full, Stop: CancelStop}, status: job.Cancelled, reason: "cancelled", code: 130},
		"a denial":                      {subject: Subject{Denied: []job.Denial{{Kind: "syscall", Name: "bpf"}}}, snapshot: Snapshot{KilledForDenial: true}, status: job.Denied, reason: "syscall", code: 159, says: "bpf"},
		"a refused host":                {subject: Subject{Denied: host}, snapshot: Snapshot{Status: exited(1)}, status: job.Failed, reason: "exit_code", code: 1, says: "--allow-host a.example"},
		"too many processes":            {snapshot: Snapshot{Status: exited(1), Pids: Pids{Limit: 9, Refused: true, AtLimit: true}}, status: job.Failed, reason: "exit_code", code: 1, says: "its 9 processes"},
		"a disk that was emptied":       {snapshot: Snapshot{Status: exited(1), Memory: Memory{Freed: 100 * mebibyte}}, status: job.Failed, reason: "exit_code", code: 1, says: "--disk"},
		"a small disk that was emptied": {snapshot: Snapshot{Status: exited(1), Memory: Memory{Freed: 8 * mebibyte, Peak: 2 * mebibyte}, Disk: Disk{Room: 8 * mebibyte}}, status: job.Failed, reason: "exit_code", code: 1, says: "--disk"},
		"Java's heap":                   {subject: Subject{Language: "java"}, snapshot: Snapshot{Status: exited(1), Clues: javaHeap}, status: job.OutOfMemory, reason: "memory", code: 1},
		"Python that speaks of it":      {subject: Subject{Language: "python"}, snapshot: Snapshot{Status: exited(1), Clues: javaHeap}, status: job.Failed, reason: "exit_code", code: 1},
		"a cell's exception":            {cell: &Cell{Exception: &job.Exception{Name: "KeyError"}}, status: job.Failed, reason: "exception", code: 1, says: "KeyError"},
		"a garbled cell":                {cell: &Cell{Garbled: errors.New("noise"), Exited: true}, status: job.Failed, reason: "cell_protocol", code: 1, says: "noise"},
		"an interpreter that leaves":    {cell: &Cell{Starting: true, Exited: true}, status: job.Failed, reason: "cell_protocol", code: 1, says: "before it ran"},
		"a slow interpreter":            {cell: &Cell{Starting: true}, snapshot: Snapshot{Stop: WallTimeStop}, status: job.Timeout, reason: "wall_time", code: 124, says: "--setup-timeout"},
	} {
		c.subject.Phase, c.snapshot.Disk.Room = Run, cmp.Or(c.snapshot.Disk.Room, 100*mebibyte)
		got := Decide(c.subject, c.snapshot)
		if c.cell != nil {
			got = DecideCell(c.subject, c.snapshot, *c.cell)
		}
		if got.Status != c.status || got.Reason != c.reason || got.ExitCode != c.code || !strings.Contains(got.Message, c.says) ||
			strings.Contains(got.Message, "--disk") != (c.says == "--disk") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAnEarlierPhaseKeepsItsReason(t *testing.T) {
	for phase, status := range map[Phase]job.Status{Setup: job.SetupError, Compile: job.CompileError} {
		got := Decide(Subject{Phase: phase}, Snapshot{Stop: WallTimeStop})
		if got.Status != status || got.Reason != "wall_time" || !strings.Contains(got.Message, "--setup-timeout") {
			t.Errorf("got %+v", got)
		}
	}
}
