package httpserver

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// notes are what handlers tell of a request. Its path and query are not logged, since they may hold a key or a signature.
type notes struct {
	route      string
	attributes []slog.Attr
}

type notesKey struct{}

// SetRoute names a request in the log and the metrics. There must be few names.
func SetRoute(r *http.Request, route string) {
	if n, observed := r.Context().Value(notesKey{}).(*notes); observed {
		n.route = route
	}
}

// Note adds to a request's line in the log. Only the handler's own goroutine may call it.
func Note(ctx context.Context, key, value string) {
	if n, observed := ctx.Value(notesKey{}).(*notes); observed {
		n.attributes = append(n.attributes, slog.String(key, value[:min(len(value), 500)]))
	}
}

// Named has a mux name each request by its pattern.
func Named(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() { SetRoute(r, r.Pattern) }()
		mux.ServeHTTP(w, r)
	})
}

// Health answers /healthz.
func Health(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

func (s *Server) observe(next http.Handler) http.Handler {
	factory := promauto.With(s.config.Metrics)
	count := factory.NewCounterVec(prometheus.CounterOpts{Name: "hutch_http_requests_total", Help: "Requests that have ended."}, []string{"route", "code"})
	seconds := factory.NewHistogramVec(prometheus.HistogramOpts{Name: "hutch_http_request_duration_seconds", Help: "How long they took."}, []string{"route"})
	open := factory.NewGauge(prometheus.GaugeOpts{Name: "hutch_http_requests_in_flight", Help: "Requests that are under way."})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.running.RLock()
		defer s.running.RUnlock()
		began, n := time.Now(), &notes{}
		r = r.WithContext(context.WithValue(r.Context(), notesKey{}, n))
		response := limitStalls(w, r, s.config.IdleTimeout)
		open.Inc()
		defer func() {
			response.finish()
			route, status, took := cmp.Or(n.route, "other"), cmp.Or(response.status, http.StatusOK), time.Since(began)
			open.Dec()
			count.WithLabelValues(route, strconv.Itoa(status)).Inc()
			seconds.WithLabelValues(route).Observe(took.Seconds())
			line := []slog.Attr{slog.String("route", route), slog.Int("status", status), slog.Duration("took", took), slog.String("from", r.RemoteAddr)}
			s.config.Log.LogAttrs(r.Context(), slog.LevelInfo, "request", append(line, n.attributes...)...)
		}()
		next.ServeHTTP(response, r)
	})
}
