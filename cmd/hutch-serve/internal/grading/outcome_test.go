package grading

import (
	"testing"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/jobs"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/job"
)

func TestWhatTheHostLacksIsNoVerdict(t *testing.T) {
	for _, c := range []struct {
		result job.Result
		fault  Fault
	}{
		{job.Result{Status: job.Failed, Reason: "exit_code", Stderr: host.RefusedProcess}, NoFault},
		{job.Result{Status: job.OutOfMemory, Reason: "memory"}, NoFault},
		{job.Result{Status: job.OutOfMemory, Reason: "host_memory"}, ServerFault},
		{job.Result{Status: job.Failed, Reason: "host_disk"}, ServerFault},
		{job.Result{Status: job.CompileError, Reason: "exit_code", Message: "the compiler exited with code 1; " + host.RefusedProcess}, ServerFault},
		{Refusal(BadField("code", "is required")), BadRequest},
		{Refusal(jobs.ErrBusy), Overload},
	} {
		if got := FaultOf(c.result); got != c.fault {
			t.Errorf("%s, %s: the fault is %d, not %d", c.result.Status, c.result.Reason, got, c.fault)
		}
	}
}
