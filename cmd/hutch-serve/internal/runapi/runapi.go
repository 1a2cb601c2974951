// Package runapi is hutch's own protocol: a Job in, and a Result out.
package runapi

import (
	"errors"
	"io"
	"net/http"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/jobs"
	"github.com/hutch/hutch/runtime/job"
)

// Register adds the route to a mux that checks the key and limits bodies.
func Register(mux *http.ServeMux, runner *jobs.Runner) {
	mux.HandleFunc("POST /v1/run", func(w http.ResponseWriter, r *http.Request) {
		var result job.Result
		j, err := read(r)
		if err == nil {
			result, _ = runner.Run(r.Context(), j)
		} else {
			result = runner.Refuse(j, err)
		}
		httpserver.Note(r.Context(), "result", string(result.Status))
		httpserver.JSON(w, statusOf(result), result)
	})
}

func read(r *http.Request) (job.Job, error) {
	body, err := io.ReadAll(r.Body)
	if large, is := errors.AsType[*http.MaxBytesError](err); is {
		return job.Job{}, job.Invalid("too_large", "the Job is larger than %v: send less, or have the operator raise --max-body", job.Size(large.Limit))
	} else if err != nil {
		return job.Job{}, job.Invalid("bad_json", "the Job did not arrive whole: %v: send it again", err)
	}
	return job.Parse(body)
}

// statusOf is 200 for whatever the program did.
func statusOf(result job.Result) int {
	switch {
	case result.Status == job.InvalidJob && result.Reason == "too_large":
		return http.StatusRequestEntityTooLarge
	case result.Status == job.InvalidJob:
		return http.StatusBadRequest
	case result.Status == job.SandboxError && result.Reason == jobs.ErrBusy.Reason:
		return http.StatusServiceUnavailable
	case result.Status == job.SandboxError:
		return http.StatusInternalServerError
	}
	return http.StatusOK
}
