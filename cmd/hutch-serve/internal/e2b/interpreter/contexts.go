// Package interpreter is E2B's code interpreter, on a session's cells. Each request's context has its sandbox.
package interpreter

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/runtime/job"
)

// listedDefaults are the contexts that E2B's template starts with. A language's default context has its name, and is
// made when it is first used.
var listedDefaults = []string{"python", "javascript"}

type service struct{ languages *languages.Table }

type cellContext struct {
	ID       string `json:"id"`
	Language string `json:"language"`
	Cwd      string `json:"cwd"`
}

// Handler checks no token. It knows the languages of that home.
func Handler(home string) (http.Handler, error) {
	table, err := languages.Load(home)
	s, mux := service{table}, http.NewServeMux()
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request, *sandboxes.Sandbox) error{
		"POST /execute": s.execute, "POST /contexts": s.create, "GET /contexts": list,
		"POST /contexts/{id}/restart": restart, "DELETE /contexts/{id}": remove,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r, sandboxes.From(r.Context())); err != nil {
				fault.WriteInside(w, r, err)
			}
		})
	}
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { httpserver.JSON(w, http.StatusOK, "OK") })
	return httpserver.Named(mux), err
}

func (s service) language(name string) (string, error) {
	language, err := s.languages.Find(cmp.Or(name, "python"))
	if err != nil {
		return "", fault.Invalid("%v", err)
	}
	return language.Name, nil
}

func (s service) create(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	var body struct {
		Language string `json:"language"`
		Cwd      string `json:"cwd"`
	}
	if err := fault.Decode(r, &body); err != nil {
		return err
	}
	language, err := s.language(body.Language)
	if err != nil {
		return err
	} else if !path.IsAbs(body.Cwd) {
		body.Cwd = path.Join(box.Workdir, body.Cwd)
	}
	made, err := box.Session.CreateContext(r.Context(), job.CellContext{Language: language, Workdir: body.Cwd})
	if err == nil {
		httpserver.JSON(w, http.StatusOK, cellContext{made.Name, made.Language, made.Workdir})
	}
	return err
}

func list(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	made, err := box.Session.Contexts(r.Context())
	if err != nil {
		return err
	}
	var all []cellContext
	for _, name := range listedDefaults {
		all = append(all, cellContext{name, name, box.Workdir})
	}
	for _, c := range made {
		if !slices.Contains(listedDefaults, c.Name) {
			all = append(all, cellContext{c.Name, c.Language, c.Workdir})
		}
	}
	httpserver.JSON(w, http.StatusOK, all)
	return nil
}

func restart(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	return end(w, r, box, box.Session.RestartContext)
}

func remove(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	return end(w, r, box, box.Session.RemoveContext)
}

func end(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox, how func(context.Context, string) error) error {
	id := r.PathValue("id")
	if err := how(r.Context(), id); err != nil && (joberror.Reason(err) != "context_unknown" || !slices.Contains(listedDefaults, id)) {
		return err
	}
	box.Cells().Forget(id)
	httpserver.JSON(w, http.StatusOK, nil)
	return nil
}

// find returns the context of an id, or else the default one of a language.
func (s service) find(ctx context.Context, box *sandboxes.Sandbox, id, language string) (found job.CellContext, err error) {
	isDefault := id == "" || slices.Contains(listedDefaults, id)
	if id != "" && language != "" {
		return found, fault.Invalid("context_id and language are both given: leave one out")
	} else if isDefault {
		if id, err = s.language(cmp.Or(id, language)); err != nil {
			return found, err
		}
	}
	if language := box.Cells().Language(id); language != "" {
		return job.CellContext{Name: id, Language: language}, nil // Asking the session would slow every cell.
	}
	all, err := box.Session.Contexts(ctx)
	if at := slices.IndexFunc(all, func(c job.CellContext) bool { return c.Name == id }); at >= 0 {
		return all[at], nil
	} else if err != nil {
		return found, err
	} else if !isDefault {
		return found, fault.New(http.StatusNotFound, "Context %.80s not found", id)
	}
	found = job.CellContext{Name: id, Language: id}
	if _, err = box.Session.CreateContext(ctx, found); joberror.Reason(err) == "context_exists" {
		err = nil // Another request was quicker.
	}
	return found, err
}
