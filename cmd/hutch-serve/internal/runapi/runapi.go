// Package runapi is hutch's own protocol: a Job in, and a Result out.
package runapi

import (
	"net/http"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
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
	body, err := grading.ReadBody(r)
	if err != nil {
		return job.Job{}, err
	}
	return job.Parse(body)
}

// statusOf is 200 for whatever the program did.
func statusOf(result job.Result) int {
	switch {
	case result.Status == job.InvalidJob:
		return grading.HTTPStatus(result, http.StatusBadRequest)
	case result.Status == job.SandboxError && result.Reason == jobs.ErrBusy.Reason:
		return http.StatusServiceUnavailable
	case result.Status == job.SandboxError:
		return http.StatusInternalServerError
	}
	return http.StatusOK
}
