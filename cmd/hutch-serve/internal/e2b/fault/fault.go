// Package fault gives errors the statuses and words by which E2B's SDKs choose their exceptions.
package fault

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
)

// NotFound starts the message for a sandbox that does not run. The SDKs look for these words.
const NotFound = "The sandbox was not found"

// statusLeft is nginx's status for a client that has gone. Only the log sees it.
const statusLeft = 499

// Error has its HTTP status.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// New returns an Error.
func New(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

// Invalid is for a request that is wrong, or that hutch cannot honour.
func Invalid(format string, args ...any) error { return New(http.StatusBadRequest, format, args...) }

var statuses = map[string]int{
	"file_missing": http.StatusNotFound, "process_unknown": http.StatusNotFound, "watcher_unknown": http.StatusNotFound,
	"context_unknown": http.StatusNotFound, "image_missing": http.StatusNotFound,
	"too_many_processes": http.StatusTooManyRequests, "too_many_watchers": http.StatusTooManyRequests, "too_many_contexts": http.StatusTooManyRequests,
	"infected": http.StatusForbidden, "not_scanned": http.StatusForbidden,
	"session_paused": http.StatusConflict, "disk": http.StatusInsufficientStorage, "host_disk": http.StatusInsufficientStorage,
}

// Of describes an error as the control plane does.
func Of(err error) *Error {
	if known, is := errors.AsType[*Error](err); is {
		return known
	}
	if large, is := errors.AsType[*http.MaxBytesError](err); is {
		return &Error{http.StatusRequestEntityTooLarge, fmt.Sprintf("the request is larger than %v: send less at a time", job.Size(large.Limit))}
	}
	switch result := job.ErrorResult(job.Job{}, err); {
	case joberror.MeansGone(result.Reason):
		return &Error{http.StatusNotFound, NotFound}
	case statuses[result.Reason] != 0:
		return &Error{statuses[result.Reason], err.Error()}
	case result.Status == job.InvalidJob:
		return &Error{http.StatusBadRequest, err.Error()}
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{http.StatusGatewayTimeout, "the request's time was up"}
	case errors.Is(err, context.Canceled):
		return &Error{statusLeft, "the request was cancelled"}
	}
	return &Error{http.StatusInternalServerError, err.Error()}
}

// Inside describes an error of a request to a sandbox. There a 404 would mean a file or a process.
func Inside(err error) *Error {
	switch reason := joberror.Reason(err); {
	case joberror.MeansGone(reason):
		return &Error{http.StatusBadGateway, NotFound + ": the sandbox was killed or reached its end of life"}
	case reason == "session_paused":
		return &Error{http.StatusBadGateway, NotFound + " among those that run: it is paused, so connect to it first"}
	}
	return Of(err)
}

// Write answers with [Of].
func Write(w http.ResponseWriter, r *http.Request, err error) {
	failed := Of(err)
	Note(r.Context(), failed)
	httpserver.Error(w, failed.Status, failed.Message)
}

// WriteInside answers with [Inside].
func WriteInside(w http.ResponseWriter, r *http.Request, err error) { Write(w, r, Inside(err)) }

// Note logs a failure of hutch's own. The other messages may quote what users sent.
func Note(ctx context.Context, failed *Error) {
	if failed.Status == http.StatusInternalServerError {
		httpserver.Note(ctx, "error", failed.Message)
	}
}
