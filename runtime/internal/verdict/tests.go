package verdict

import (
	"fmt"

	"github.com/hutch/hutch/runtime/job"
)

// WithTests corrects the verdict on a program that had tests, by the code with which they ended, or nil if they did not.
// The program's own exit code proves nothing, since the code under test can choose it.
func WithTests(v Verdict, code *int) Verdict {
	switch {
	case !v.OK() && v.Reason != "exit_code":
	case code == nil:
		message := fmt.Sprintf("the program exited with code %d before its tests had ended: its own code must not exit", v.ExitCode)
		return Verdict{job.Failed, "tests_unfinished", message, v.ExitCode, ""}
	case v.OK() && *code != 0:
		return Verdict{job.Failed, "exit_code", fmt.Sprintf("the tests ended with code %d", *code), *code, ""}
	}
	return v
}
