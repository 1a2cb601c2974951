// Package grading is what the graders' protocols share: reading their limits, and telling from a Result whether the
// program, the request or hutch is at fault.
package grading

import (
	"errors"
	"strings"
	"syscall"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/jobs"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/job"
)

// A Fault says why there is no verdict on a program.
type Fault int

// Only NoFault may be reported as something that the program did.
const (
	NoFault Fault = iota
	BadRequest
	Overload
	ServerFault
)

// FaultOf also knows the failures that look like a program's, and that the host caused.
func FaultOf(r job.Result) Fault {
	switch {
	case r.Status == job.SandboxError && r.Reason == jobs.ErrBusy.Reason:
		return Overload
	case r.Status == job.SandboxError, r.Status == job.Cancelled:
		return ServerFault
	case r.Reason == "image_missing", r.Reason == "command_not_found", r.Reason == "workdir", r.Reason == "host_memory", r.Reason == "host_disk":
		return ServerFault
	case r.Status == job.InvalidJob:
		return BadRequest
	case strings.Contains(r.Message, host.RefusedProcess):
		return ServerFault
	}
	return NoFault
}

// Refusal returns the Result of a request that did not get to run.
func Refusal(err error) job.Result {
	if field, is := errors.AsType[*FieldError](err); is {
		err = job.Invalid("bad_field", "%v", field)
	}
	return job.ErrorResult(job.Job{}, err)
}

// A Stage is how the compiler or the program ended: by a time limit, by a signal, or else with its code.
type Stage struct {
	// Stdout and Stderr may be other than UTF-8.
	Stdout, Stderr       string
	StdoutCut, StderrCut bool
	TimedOut             bool
	OutOfMemory          bool
	Signal               syscall.Signal
	Code                 int
	job.Usage
}

// OK reports whether it ran to its end, and exited with 0.
func (s *Stage) OK() bool { return !s.TimedOut && s.Signal == 0 && s.Code == 0 }

// Stages splits a Result that has NoFault, of a Job that keeps so much of each stream. Either is nil if it did not run.
func Stages(r job.Result, kept job.Size) (compile, run *Stage) {
	const signalBase = 128
	last := &Stage{
		Stdout: exact(r.Stdout, r.StdoutBase64), Stderr: exact(r.Stderr, r.StderrBase64),
		StdoutCut: r.StdoutBytes > int64(kept), StderrCut: r.StderrBytes > int64(kept),
		TimedOut: r.Reason == "wall_time" || r.Reason == "cpu_time", OutOfMemory: r.Reason == "memory", Usage: r.Usage,
	}
	switch {
	case last.TimedOut:
	case r.Signal != "", last.OutOfMemory && r.ExitCode == signalBase+int(syscall.SIGKILL):
		last.Signal = syscall.Signal(r.ExitCode - signalBase)
	default:
		last.Code = r.ExitCode
	}
	if r.Status == job.CompileError || r.Status == job.SetupError {
		return last, nil
	}
	if built := r.Compilation; built != nil {
		compile = &Stage{Stdout: built.Stdout, Stderr: built.Stderr, Usage: built.Usage}
	}
	return compile, last
}

func exact(valid string, bytes []byte) string {
	if bytes != nil {
		return string(bytes)
	}
	return valid
}
