// Package sandboxes makes E2B's sandboxes of hutch's sessions, and finds them again. All that matters of one is in its
// session, so a server that starts again has lost nothing.
package sandboxes

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/singleflight"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/auth"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/grants"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

// Config describes a Registry.
type Config struct {
	Key    *auth.Key
	Grants *grants.Grants
	// Templates maps names to images, and User is the default account. Both may be empty.
	Templates map[string]string
	User      string
	// Max bounds the sandboxes, paused ones too, and again the snapshots.
	Max     int
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Registry reaches only the sessions that were made with its key. It is safe for concurrent use.
type Registry struct {
	config Config
	owner  string
	// repeats joins the creations that have one idempotency key.
	repeats singleflight.Group
	// snapshotting is held to count or remove snapshots, and taking counts those that are under way.
	snapshotting sync.Mutex
	taking       atomic.Int64

	mutex sync.Mutex
	// known may still have sandboxes that have expired. reserved counts those that are being made.
	known    map[string]*tracked
	reserved int
}

// tracked is what requests to one sandbox share.
type tracked struct {
	since time.Time
	// changing is held while its lifetime, state or network changes.
	changing sync.Mutex
	// pause is guarded by the Registry's mutex.
	pause *time.Timer
	cells Cells
}

// Open takes up the sandboxes of earlier servers.
func Open(config Config) (*Registry, error) {
	r := &Registry{config: config, owner: config.Key.Token("owner", "")[:16], known: map[string]*tracked{}}
	if err := (job.Job{User: config.User}).Validate(); err != nil {
		return nil, err
	}
	promauto.With(config.Metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: "hutch_sandboxes", Help: "Sandboxes that run or are paused."}, func() float64 {
		all, _ := r.List() // If the sessions cannot be read, every request says so.
		return float64(len(all))
	})
	all, err := r.List()
	for _, d := range all {
		r.schedulePause(d)
	}
	return r, err
}

// Close leaves the sandboxes as they are.
func (r *Registry) Close() {
	for _, id := range r.IDs() {
		r.forget(id)
	}
}

// AccessToken opens a sandbox's commands, files and interpreter.
func (r *Registry) AccessToken(id string) string { return r.config.Key.Token("access", id) }

// TrafficToken opens its ports, where they need a token.
func (r *Registry) TrafficToken(id string) string { return r.config.Key.Token("traffic", id) }

// Get returns a sandbox. Any other session is as unknown as one that does not exist.
func (r *Registry) Get(ctx context.Context, id string) (*Sandbox, error) {
	s, err := session.Connect(ctx, id, r.config.Grants.Options)
	if err != nil {
		return nil, err
	}
	return r.adopt(s)
}

// adopt takes over a handle.
func (r *Registry) adopt(s *session.Session) (*Sandbox, error) {
	box := &Sandbox{Session: s, Scanned: r.config.Grants.Options.Clamd != ""}
	info, err := s.Info()
	if err == nil && info.Labels[ownerLabel] != r.owner {
		err = job.Invalid("session_unknown", "there is no such sandbox")
	}
	if err == nil {
		box.Description, err = describe(info)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	box.tracked = r.track(box.ID)
	return box, nil
}

// List describes them all, the oldest first.
func (r *Registry) List() (all []Description, err error) {
	began := time.Now()
	infos, err := session.List(r.config.Grants.Options)
	if infos == nil {
		return nil, err
	}
	alive := map[string]bool{}
	for _, info := range infos {
		if d, err := describe(info); err == nil && info.Labels[ownerLabel] == r.owner {
			all, alive[info.ID] = append(all, d), true
			r.track(info.ID)
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.known, func(id string, t *tracked) bool { return !alive[id] && t.since.Before(began) })
	return all, nil
}

// IDs lists them without reading the disk, perhaps with some that have expired.
func (r *Registry) IDs() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Collect(maps.Keys(r.known))
}

func (r *Registry) track(id string) *tracked {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.known[id] == nil {
		r.known[id] = &tracked{since: time.Now()}
	}
	return r.known[id]
}

func (r *Registry) forget(id string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if t := r.known[id]; t != nil && t.pause != nil {
		t.pause.Stop()
	}
	delete(r.known, id)
}

// reserve keeps room for some sandboxes until release, by when they must be tracked. If only the reservations of others
// are in the way, it waits to see what becomes of those.
func (r *Registry) reserve(ctx context.Context, count int) (release func(), err error) {
	for listed := false; ctx.Err() == nil; {
		switch taken, full := r.tryReserve(count); {
		case taken:
			return func() { r.tryReserve(-count) }, nil
		case !full:
			time.Sleep(10 * time.Millisecond)
		case listed:
			return nil, fault.New(http.StatusTooManyRequests, "the server keeps at most %d sandboxes, paused ones too: kill one, or have the operator raise --max-sandboxes", r.config.Max)
		default: // Some may have expired.
			if _, err := r.List(); err != nil {
				return nil, err
			}
			listed = true
		}
	}
	return nil, ctx.Err()
}

func (r *Registry) tryReserve(count int) (taken, full bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if taken = count < 0 || len(r.known)+r.reserved+count <= r.config.Max; taken {
		r.reserved += count
	}
	return taken, len(r.known)+count > r.config.Max
}
