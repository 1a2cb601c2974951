package sandbox_test

import (
	"strings"
	"testing"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

func TestClosedSandboxRefusesJobs(t *testing.T) {
	box, result, err := sandbox.Start(t.Context(), job.Job{Image: "base"}, sandbox.Options{})
	if box == nil || box.Close() != nil {
		t.Fatalf("got %+v, %v", result, err)
	}
	result, err = box.Run(t.Context(), job.Job{Command: []string{"true"}, Limits: job.Limits{Pids: 999}})
	if err == nil || !strings.Contains(result.Message, "is closed") {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestBackgroundNeedsARealSession(t *testing.T) {
	j := job.Job{Command: []string{"true"}, SessionID: "any", Background: true}
	if result, _ := sandbox.Run(t.Context(), j, sandbox.Options{}); result.Reason != "conflict" {
		t.Errorf("got %+v", result)
	}
}
