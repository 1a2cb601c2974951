package job

import (
	"context"
	"errors"
	"fmt"
	"syscall"
)

const (
	ownErrorExitCode  = 125
	cancelledExitCode = 128 + int(syscall.SIGINT)
)

// Error is a job that hutch refused or failed to run. What the program itself did is never an Error.
type Error struct {
	// Status is InvalidJob or SandboxError.
	Status  Status `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Invalid returns the Error for a job that cannot be run as it is written.
func Invalid(reason, format string, args ...any) error {
	return &Error{Status: InvalidJob, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// ErrorResult returns the Result that reports err for j. An error that is no [Error] is a SandboxError.
func ErrorResult(j Job, err error) Result {
	result := NewResult(j.ID, SandboxError)
	result.Reason, result.Message, result.ExitCode, result.SessionID = "internal", err.Error(), ownErrorExitCode, j.SessionID
	var known *Error
	switch {
	case errors.As(err, &known):
		result.Status, result.Reason = known.Status, known.Reason
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		result.Status, result.Reason, result.ExitCode = Cancelled, "cancelled", cancelledExitCode
		result.Message = "the job was cancelled before it began"
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		result.Reason = "host_disk"
	}
	return result
}
