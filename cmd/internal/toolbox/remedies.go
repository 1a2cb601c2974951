package toolbox

import (
	"strings"

	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
)

// reword replaces a remedy on the command line, which a model cannot follow, in the errors that any tool may meet.
func reword(err error) error {
	reason := joberror.Reason(err)
	if problem, _, onMount := strings.Cut(err.Error(), ": find it in "); onMount && reason == "bad_field" {
		return job.Invalid(reason, "%s: use run_command on it", problem)
	}
	remedy, known := map[string]string{
		"session_unknown": "create_sandbox_session makes one",
		"session_paused":  "only the user can resume it",
		"process_unknown": "start_process starts another",
	}[reason]
	if !known || !strings.Contains(err.Error(), `"hutch `) {
		return err
	}
	return job.Invalid(reason, "%s: %s", withoutRemedy(err), remedy)
}

// withoutRemedy returns what comes before the last colon of a message.
func withoutRemedy(err error) string {
	message := err.Error()
	if at := strings.LastIndex(message, ": "); at >= 0 {
		return message[:at]
	}
	return message
}
