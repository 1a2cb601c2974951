// Package piston translates version 2 of Piston's API to a Job and back.
package piston

import (
	"cmp"
	"net/http"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/jobs"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/toolchains"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
)

type handler struct {
	runner  *jobs.Runner
	catalog *toolchains.Catalog
}

// Register adds the routes to a mux that checks the key and limits bodies.
func Register(mux *http.ServeMux, runner *jobs.Runner, catalog *toolchains.Catalog) {
	h := handler{runner, catalog}
	// The second is the path of Piston's public instance, which some clients have built in.
	for _, prefix := range []string{"/api/v2", "/api/v2/piston"} {
		mux.HandleFunc("POST "+prefix+"/execute", h.execute)
		mux.HandleFunc("GET "+prefix+"/runtimes", h.runtimes)
	}
}

func (h handler) runtimes(w http.ResponseWriter, r *http.Request) {
	table, err := h.catalog.Table()
	var versions map[string]string
	if err == nil {
		versions, err = h.catalog.Installed(r.Context(), table)
	}
	if err != nil {
		refuse(w, grading.Refusal(err))
		return
	}
	list := []runtime{}
	for _, language := range table.All() {
		if version, installed := versions[language.Name]; installed {
			list = append(list, runtimeOf(language, version))
		}
	}
	httpserver.JSON(w, http.StatusOK, list)
}

func (h handler) execute(w http.ResponseWriter, r *http.Request) {
	e, err := h.read(r)
	var ticket *jobs.Ticket
	if err == nil {
		ticket, err = h.runner.Enqueue(r.Context(), e.Job)
	}
	if err != nil {
		refuse(w, grading.Refusal(err))
		return
	}
	result := ticket.Grade(r.Context())
	ticket.Release()
	if httpserver.Note(r.Context(), "result", string(result.Status)); grading.FaultOf(result) != grading.NoFault {
		refuse(w, result)
		return
	}
	httpserver.JSON(w, http.StatusOK, e.response(result))
}

func (h handler) read(r *http.Request) (e execution, err error) {
	var asked request
	table, tableErr := h.catalog.Table()
	most, mostErr := h.runner.Grants.Ceilings()
	err = grading.ReadJSON(r, &asked)
	if err = cmp.Or(err, tableErr, mostErr, asked.checkRequired()); err != nil {
		return e, err
	}
	language, err := findLanguage(table, asked.Language, asked.Version)
	if err != nil {
		return e, err
	}
	version, err := h.catalog.Version(r.Context(), language)
	switch {
	case joberror.IsInvalid(err): // Nor is it among the runtimes.
		return e, unknownRuntime(asked.Language, asked.Version, err.Error())
	case err != nil:
		return e, err
	case !standsIn(language.Name, version, asked.Version):
		return e, unknownRuntime(asked.Language, asked.Version, "the server has "+version+`: ask for that, or for "*"`)
	}
	e, err = asked.execution(language, most)
	e.runtime = runtimeOf(language, version)
	return e, err
}

// refuse answers with no stage, so that no client can take it for a verdict.
func refuse(w http.ResponseWriter, result job.Result) {
	status := http.StatusInternalServerError
	switch grading.FaultOf(result) {
	case grading.BadRequest:
		status = grading.HTTPStatus(result, http.StatusBadRequest)
	case grading.Overload:
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", "1")
	case grading.NoFault, grading.ServerFault:
	}
	httpserver.JSON(w, status, map[string]string{"message": result.Message})
}
