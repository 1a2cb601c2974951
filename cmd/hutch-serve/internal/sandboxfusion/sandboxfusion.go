// Package sandboxfusion translates SandboxFusion's /run_code, which verl calls, to a Job and back.
package sandboxfusion

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/jobs"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/toolchains"
	"github.com/hutch/hutch/runtime/job"
)

// heartbeat is below the least silence that verl puts up with, which is ten seconds more than its two timeouts.
const heartbeat = 5 * time.Second

type handler struct {
	runner  *jobs.Runner
	catalog *toolchains.Catalog
}

// Register adds the routes to a mux that checks the key and limits bodies.
func Register(mux *http.ServeMux, runner *jobs.Runner, catalog *toolchains.Catalog) {
	mux.HandleFunc("POST /run_code", handler{runner, catalog}.runCode)
	mux.HandleFunc("GET /v1/ping", func(w http.ResponseWriter, _ *http.Request) { httpserver.JSON(w, http.StatusOK, "pong") })
}

func (h handler) runCode(w http.ResponseWriter, r *http.Request) {
	j, ticket, err := h.enqueue(r)
	if err != nil {
		answer(w, r, j, grading.Refusal(err), err)
		return
	}
	ended := make(chan job.Result)
	go func() {
		result := ticket.Grade(r.Context())
		ticket.Release()
		ended <- result
	}()
	// verl scores a request that times out as a failure, so a long wait is filled with the spaces that JSON allows.
	beats := time.NewTicker(heartbeat)
	defer beats.Stop()
	for begun := false; ; begun = true {
		select {
		case <-beats.C:
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, " ") // If the client has gone, the request's context ends.
			_ = http.NewResponseController(w).Flush()
		case result := <-ended:
			if begun {
				httpserver.Note(r.Context(), "result", string(result.Status))
				_ = json.NewEncoder(w).Encode(responseTo(j, result))
			} else {
				answer(w, r, j, result, nil)
			}
			return
		}
	}
}

func (h handler) enqueue(r *http.Request) (j job.Job, _ *jobs.Ticket, err error) {
	var asked request
	table, tableErr := h.catalog.Table()
	most, mostErr := h.runner.Grants.Ceilings()
	if err = cmp.Or(grading.ReadJSON(r, &asked), tableErr, mostErr); err == nil {
		j, err = asked.job(table, most)
	}
	if err != nil {
		return j, nil, err
	}
	ticket, err := h.runner.Enqueue(r.Context(), j)
	return j, ticket, err
}

func answer(w http.ResponseWriter, r *http.Request, j job.Job, result job.Result, refusal error) {
	httpserver.Note(r.Context(), "result", string(result.Status))
	switch grading.FaultOf(result) {
	case grading.BadRequest:
		place := []string{"body"}
		if field, is := errors.AsType[*grading.FieldError](refusal); is {
			place = append(place, field.Field)
		}
		detail := []map[string]any{{"type": "value_error", "loc": place, "msg": result.Message}}
		httpserver.JSON(w, grading.HTTPStatus(result, http.StatusUnprocessableEntity), map[string]any{"detail": detail})
	case grading.Overload: // verl tries again after this status alone.
		w.Header().Set("Retry-After", "1")
		httpserver.JSON(w, http.StatusGatewayTimeout, responseTo(j, result))
	case grading.NoFault, grading.ServerFault:
		httpserver.JSON(w, http.StatusOK, responseTo(j, result))
	}
}
