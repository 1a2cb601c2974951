// Package judge0 translates Judge0's submissions to Jobs and back, and keeps them for their tokens.
package judge0

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/jobs"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/toolchains"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
)

const maxBatch = 256

type handler struct {
	runner  *jobs.Runner
	catalog *toolchains.Catalog
	store   *store
}

// Register adds the routes to a mux that checks the key and limits bodies.
func Register(mux *http.ServeMux, runner *jobs.Runner, catalog *toolchains.Catalog) {
	h := &handler{runner, catalog, newStore(keptFor, keptBytes)}
	for route, serve := range map[string]http.HandlerFunc{
		"POST /submissions": withParams(h.create), "POST /submissions/batch": withParams(h.createBatch),
		"GET /submissions/{token}": withParams(h.show), "GET /submissions/batch": withParams(h.showBatch), "DELETE /submissions/{token}": withParams(h.show),
		"GET /languages": h.listLanguages, "GET /languages/all": h.listLanguages, "GET /languages/{id}": h.showLanguage,
		"GET /statuses": listStatuses, "GET /about": about, "GET /config_info": h.configInfo,
		"POST /authenticate": func(http.ResponseWriter, *http.Request) {}, // The key was checked.
	} {
		mux.HandleFunc(route, serve)
		mux.HandleFunc(route+"/{$}", serve) // Judge0's own examples end in a slash.
	}
}

// withParams answers the error that a route returns.
func withParams(serve func(http.ResponseWriter, *http.Request, params, view) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p, err := readParams(r)
		v, viewErr := readView(p)
		if err = cmp.Or(err, viewErr); err == nil {
			err = serve(w, r, p, v)
		}
		if err != nil {
			refuse(w, err)
		}
	}
}

func (h *handler) newReader(v view) (*reader, error) {
	most, err := h.runner.Grants.Ceilings()
	return &reader{encoded: v.encoded, most: most, hosts: h.runner.Grants.Hosts, room: maxExtracted}, err
}

type queued struct {
	submission
	ticket *jobs.Ticket
}

func (h *handler) enqueue(ctx context.Context, from *reader, p params) (q queued, err error) {
	var j job.Job
	if q.submission, j, err = from.read(p); err == nil {
		q.ticket, err = h.runner.Enqueue(ctx, j)
	}
	if joberror.IsInvalid(err) {
		err = grading.BadField("base", "%v", err) // That is Judge0's name for the submission as a whole.
	}
	return q, err
}

// start leaves a submission to run after its request has ended.
func (h *handler) start(r *http.Request, q queued) object {
	h.store.put(q.submission)
	go h.run(context.WithoutCancel(r.Context()), q)
	return object{"token": q.token}
}

func (h *handler) run(ctx context.Context, q queued) submission {
	defer q.ticket.Release()
	if q.ticket.Wait(ctx) {
		q.status = processing
		h.store.put(q.submission)
	}
	q.verdict = q.judge(ctx, q.ticket)
	q.finished = time.Now()
	h.store.put(q.submission)
	return q.submission
}

func (h *handler) create(w http.ResponseWriter, r *http.Request, p params, v view) error {
	from, err := h.newReader(v)
	if err != nil {
		return err
	}
	q, err := h.enqueue(r.Context(), from, p)
	if err != nil {
		return err
	} else if !p.isTrue("wait") {
		httpserver.JSON(w, http.StatusCreated, h.start(r, q))
		return nil
	}
	shown, err := h.render(r.Context(), h.run(r.Context(), q), v)
	if err != nil {
		shown = object{"token": q.token, "error": err.Error()}
	}
	httpserver.JSON(w, http.StatusCreated, shown)
	return nil
}

// createBatch queues all the valid submissions or none, so that a client can send the same batch again.
func (h *handler) createBatch(w http.ResponseWriter, r *http.Request, p params, v view) error {
	list, _ := p["submissions"].([]any)
	from, err := h.newReader(v)
	if err = cmp.Or(err, checkBatch(len(list))); err != nil {
		return err
	}
	answers, valid := make([]object, len(list)), map[int]queued{}
	for i, each := range list {
		own, _ := each.(object)
		q, err := h.enqueue(r.Context(), from, own)
		if field, is := errors.AsType[*grading.FieldError](err); is {
			answers[i] = object{field.Field: []string{field.Message}}
		} else if err == nil {
			valid[i] = q
		} else {
			for _, q := range valid {
				q.ticket.Release()
			}
			return err
		}
	}
	status := http.StatusUnprocessableEntity
	for i, q := range valid {
		answers[i], status = h.start(r, q), http.StatusCreated
	}
	httpserver.JSON(w, status, answers)
	return nil
}

func checkBatch(size int) error {
	switch {
	case size == 0:
		return job.Invalid("bad_field", "there should be at least one submission in a batch")
	case size > maxBatch:
		return job.Invalid("bad_field", "number of submissions in a batch should be less than or equal to %d", maxBatch)
	}
	return nil
}

// show also serves DELETE, which answers with what it has removed.
func (h *handler) show(w http.ResponseWriter, r *http.Request, _ params, v view) error {
	s, found := h.store.get(r.PathValue("token"))
	switch {
	case !found:
		fail(w, http.StatusNotFound, fmt.Sprintf("Not Found: a finished submission is kept for %v at most, and not past a restart", job.Duration(keptFor)))
		return nil
	case r.Method == http.MethodDelete && s.finished.IsZero():
		return job.Invalid("conflict", "submission cannot be deleted because its status is %d (%s)", s.status, s.status.describe()["description"])
	case r.Method == http.MethodDelete:
		h.store.remove(s.token)
		v.encoded = true
	}
	shown, err := h.render(r.Context(), s, v)
	if err == nil {
		httpserver.JSON(w, http.StatusOK, shown)
	}
	return err
}

func (h *handler) showBatch(w http.ResponseWriter, r *http.Request, p params, v view) (err error) {
	tokens := strings.FieldsFunc(cmp.Or(r.Header.Get("Tokens"), p.text("tokens")), func(r rune) bool { return r == ',' || r == ' ' })
	if err := checkBatch(len(tokens)); err != nil {
		return err
	}
	shown, size := make([]object, len(tokens)), 0
	for i, token := range tokens {
		if s, found := h.store.get(token); found {
			if size += s.size(); size > keptBytes { // A token may be there many times.
				return job.Invalid("too_large", "these submissions together are larger than %v: ask for fewer at a time", job.Size(keptBytes))
			}
			if shown[i], err = h.render(r.Context(), s, v); err != nil {
				return err
			}
		}
	}
	httpserver.JSON(w, http.StatusOK, object{"submissions": shown})
	return nil
}

func refuse(w http.ResponseWriter, err error) {
	field, isField := errors.AsType[*grading.FieldError](err)
	switch refusal := grading.Refusal(err); {
	case isField:
		httpserver.JSON(w, http.StatusUnprocessableEntity, object{field.Field: []string{field.Message}})
	case errors.Is(err, jobs.ErrBusy):
		w.Header().Set("Retry-After", "1")
		fail(w, http.StatusServiceUnavailable, "queue is full")
	case errors.Is(err, errNotText), grading.FaultOf(refusal) == grading.BadRequest:
		fail(w, grading.HTTPStatus(refusal, http.StatusBadRequest), refusal.Message)
	default:
		fail(w, http.StatusInternalServerError, refusal.Message)
	}
}

func fail(w http.ResponseWriter, status int, message string) {
	httpserver.JSON(w, status, object{"error": message})
}
