// Package joberror tells hutch's errors apart, for the programs that answer each in their own way.
package joberror

import (
	"errors"

	"github.com/hutch/hutch/runtime/job"
)

// Reason returns that of a [job.Error], or "".
func Reason(err error) string {
	if failed, is := errors.AsType[*job.Error](err); is {
		return failed.Reason
	}
	return ""
}

// IsInvalid reports whether hutch refused a job as it is written.
func IsInvalid(err error) bool {
	failed, is := errors.AsType[*job.Error](err)
	return is && failed.Status == job.InvalidJob
}

// IsGone reports whether an error says that a session was removed, has expired, or never was.
func IsGone(err error) bool { return MeansGone(Reason(err)) }

// MeansGone is IsGone for the reason of a Result.
func MeansGone(reason string) bool { return reason == "session_unknown" || reason == "session_expired" }
