package piston

import (
	"fmt"
	"math"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
	"github.com/hutch/hutch/runtime/job"
)

type response struct {
	Language string `json:"language"`
	Version  string `json:"version"`
	Compile  *stage `json:"compile,omitempty"`
	Run      *stage `json:"run"`
}

type stage struct {
	Stdout   string  `json:"stdout"`
	Stderr   string  `json:"stderr"`
	Output   string  `json:"output"`
	Code     *int    `json:"code"`
	Signal   *string `json:"signal"`
	Message  *string `json:"message"`
	Status   *string `json:"status"`
	CPUTime  float64 `json:"cpu_time"`
	WallTime float64 `json:"wall_time"`
	Memory   int64   `json:"memory"`
}

func (e execution) response(result job.Result) response {
	compile, run := grading.Stages(result, e.Limits.Output)
	if compile != nil {
		if most := e.compiler.CPUTime; most > 0 && compile.CPUMS > float64(time.Duration(most).Milliseconds()) {
			compile.TimedOut = true
		} else if most := e.compiler.Memory; most > 0 && compile.PeakMemoryBytes > int64(most) {
			compile.OutOfMemory, compile.Signal = true, syscall.SIGKILL
		}
		if !compile.OK() {
			run = compile // Piston repeats it, for the clients that read only this.
		}
	}
	return response{e.runtime.Language, e.runtime.Version, stageOf(compile), stageOf(run)}
}

func stageOf(s *grading.Stage) *stage {
	if s == nil {
		return nil
	}
	out := &stage{
		Stdout: s.Stdout, Stderr: s.Stderr, Output: s.Stdout + s.Stderr,
		CPUTime: math.Round(s.CPUMS), WallTime: math.Round(s.WallMS), Memory: s.PeakMemoryBytes,
	}
	killed := func(status, message string, signal syscall.Signal) {
		out.Status, out.Message, out.Signal = &status, &message, new(unix.SignalName(signal))
	}
	switch {
	case s.StdoutCut:
		killed("OL", "stdout length exceeded", syscall.SIGKILL)
	case s.StderrCut:
		killed("EL", "stderr length exceeded", syscall.SIGKILL)
	case s.TimedOut:
		killed("TO", "Time limit exceeded", syscall.SIGKILL)
	case s.Signal != 0:
		killed("SG", fmt.Sprintf("Caught fatal signal %d", s.Signal), s.Signal)
	case s.Code != 0:
		out.Code, out.Status, out.Message = &s.Code, new("RE"), new(fmt.Sprint("Exited with error status ", s.Code))
	default:
		out.Code = new(0)
	}
	if s.OutOfMemory {
		out.Message = new("Memory limit exceeded")
	}
	return out
}
