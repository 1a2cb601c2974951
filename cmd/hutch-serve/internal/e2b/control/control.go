// Package control is E2B's control plane: the routes that make, list, change and kill sandboxes.
package control

import (
	"net/http"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
)

const maxBody = 1 << 20

type plane struct {
	registry *sandboxes.Registry
	domain   string
}

// A route answers for itself, unless it returns an error.
type (
	route        func(http.ResponseWriter, *http.Request) error
	sandboxRoute func(http.ResponseWriter, *http.Request, *sandboxes.Sandbox) error
)

// Mux checks no key. The ports of sandboxes have their names below domain.
func Mux(registry *sandboxes.Registry, domain string) *http.ServeMux {
	p, mux := plane{registry, domain}, http.NewServeMux()
	for pattern, serve := range map[string]route{
		"POST /sandboxes": p.create, "POST /v2/sandboxes": p.create,
		"GET /sandboxes": p.listRunning, "GET /v2/sandboxes": p.list,
		"GET /snapshots": p.listSnapshots, "DELETE /templates/{id}": p.removeSnapshot,

		"GET /sandboxes/{id}":             p.with(p.info),
		"DELETE /sandboxes/{id}":          p.with(p.kill),
		"POST /sandboxes/{id}/connect":    p.with(p.connect),
		"POST /v2/sandboxes/{id}/connect": p.with(p.connect),
		"POST /sandboxes/{id}/resume":     p.with(p.resume),
		"POST /sandboxes/{id}/pause":      p.with(p.pause),
		"POST /sandboxes/{id}/timeout":    p.with(p.setTimeout),
		"POST /sandboxes/{id}/fork":       p.with(p.fork),
		"POST /sandboxes/{id}/snapshots":  p.with(p.takeSnapshot),
		"PUT /sandboxes/{id}/network":     p.with(p.updateNetwork),
		"GET /sandboxes/{id}/metrics":     p.with(metrics),
	} {
		mux.Handle(pattern, serve)
	}
	for _, lacking := range []struct {
		remedy   string
		patterns []string
	}{
		{`builds no templates: a template is an image, which "hutch image build NAME --file Dockerfile" makes`, []string{"/templates", "/templates/", "/v2/templates", "/v2/templates/", "/v3/templates"}},
		{"has no volumes: upload the files, or put them in an image", []string{"/volumes", "/volumes/"}},
		{"stores no secrets: give the value in network.rules", []string{"/secrets", "/secrets/"}},
		{"does not have this route of E2B's", []string{"/sandboxes/{id}/{rest...}", "/v2/sandboxes/{id}/{rest...}"}},
	} {
		for _, pattern := range lacking.patterns {
			mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
				fault.Write(w, r, fault.New(http.StatusNotImplemented, "%s %.200s: hutch %s", r.Method, r.URL.Path, lacking.remedy))
			})
		}
	}
	return mux
}

func (serve route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	if err := serve(w, r); err != nil {
		fault.Write(w, r, err)
	}
}

func (p plane) with(serve sandboxRoute) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		box, err := p.registry.Get(r.Context(), r.PathValue("id"))
		if err != nil {
			return err
		}
		defer box.Close()
		httpserver.Note(r.Context(), "sandbox", box.ID)
		return serve(w, r, box)
	}
}

// done answers with no content, unless there is an error.
func done(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
