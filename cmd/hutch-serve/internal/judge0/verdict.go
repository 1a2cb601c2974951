package judge0

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/jobs"
	"github.com/hutch/hutch/runtime/job"
)

type status int

const (
	inQueue status = iota + 1
	processing
	accepted
	wrongAnswer
	timeLimitExceeded
	compilationError
	segmentationFault
	fileTooLarge
	arithmeticError
	aborted
	nonZeroExit
	otherSignal
	internalError
	execFormatError
)

func (s status) describe() object {
	descriptions := [...]string{
		"In Queue", "Processing", "Accepted", "Wrong Answer", "Time Limit Exceeded", "Compilation Error",
		"Runtime Error (SIGSEGV)", "Runtime Error (SIGXFSZ)", "Runtime Error (SIGFPE)", "Runtime Error (SIGABRT)",
		"Runtime Error (NZEC)", "Runtime Error (Other)", "Internal Error", "Exec Format Error",
	}
	return object{"id": s, "description": descriptions[s-inQueue]}
}

var signalStatuses = map[syscall.Signal]status{
	syscall.SIGSEGV: segmentationFault, syscall.SIGXFSZ: fileTooLarge, syscall.SIGFPE: arithmeticError, syscall.SIGABRT: aborted,
}

type verdict struct {
	status                 status
	message, compileOutput string
	// run is nil unless the program ran.
	run *grading.Stage
}

// judge runs the program as often as was asked or until it fails, and gives the mean of its times and memory.
func (s submission) judge(ctx context.Context, ticket *jobs.Ticket) (v verdict) {
	var sum job.Usage
	for runs := 1; ; runs++ {
		if v = s.verdictOn(ticket.Grade(ctx)); v.run == nil {
			return v
		}
		sum.CPUMS, sum.WallMS, sum.PeakMemoryBytes = sum.CPUMS+v.run.CPUMS, sum.WallMS+v.run.WallMS, sum.PeakMemoryBytes+v.run.PeakMemoryBytes
		if v.status != accepted || runs == s.runs {
			v.run.Usage = job.Usage{CPUMS: sum.CPUMS / float64(runs), WallMS: sum.WallMS / float64(runs), PeakMemoryBytes: sum.PeakMemoryBytes / int64(runs)}
			return v
		}
	}
}

func (s submission) verdictOn(result job.Result) (v verdict) {
	if grading.FaultOf(result) != grading.NoFault {
		return verdict{status: internalError, message: result.Message}
	}
	compile, run := grading.Stages(result, s.limits.Output)
	if v.run = run; compile != nil {
		v.compileOutput = compile.Stdout + compile.Stderr
	}
	tooLarge := func(file job.File) bool { return file.Change != "deleted" && file.Size > int64(s.limits.Output) }
	switch {
	case run == nil && compile.TimedOut:
		v.status, v.compileOutput = compilationError, "Compilation time limit exceeded."
	case run == nil:
		v.status, v.compileOutput = compilationError, cmp.Or(v.compileOutput, result.Message)
	case run.StdoutCut || run.StderrCut || slices.ContainsFunc(result.Files, tooLarge):
		v.status, v.message, run.Signal = fileTooLarge, "File size limit exceeded", syscall.SIGXFSZ
	case run.TimedOut:
		v.status, v.message = timeLimitExceeded, "Time limit exceeded"
	case run.Signal != 0:
		v.status, v.message = cmp.Or(signalStatuses[run.Signal], otherSignal), fmt.Sprintf("Caught fatal signal %d", run.Signal)
	case run.Code != 0:
		v.status, v.message = nonZeroExit, fmt.Sprint("Exited with error status ", run.Code)
	case s.expected != nil && trimLines(*s.expected) != trimLines(run.Stdout):
		v.status = wrongAnswer
	default:
		v.status = accepted
	}
	if run != nil && run.OutOfMemory {
		v.message = "Memory limit exceeded"
	}
	return v
}

// trimLines drops the white space at the end of each line and of the whole, as Judge0 does before it compares.
func trimLines(text string) string {
	const space = " \t\n\v\f\r\x00"
	var trimmed strings.Builder
	for line := range strings.Lines(strings.TrimRight(text, space)) {
		trimmed.WriteString(strings.TrimRight(line, space))
		trimmed.WriteByte('\n')
	}
	return trimmed.String()
}
