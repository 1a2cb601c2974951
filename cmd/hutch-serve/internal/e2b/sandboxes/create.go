package sandboxes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/grants"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

// defaultTimeout is that of E2B's SDKs.
const defaultTimeout = 5 * time.Minute

// Create makes a sandbox, or returns the one that was made with the same idempotency key. A Timeout of 0 is the default.
func (r *Registry) Create(ctx context.Context, settings Settings, env map[string]string) (Description, error) {
	key := settings.IdempotencyKey
	if key == "" {
		return r.create(ctx, settings, env)
	}
	made, err, _ := r.repeats.Do(key, func() (any, error) {
		all, err := r.List()
		if at := slices.IndexFunc(all, func(d Description) bool { return d.IdempotencyKey == key }); at >= 0 {
			return all[at], nil
		} else if err != nil {
			return Description{}, err
		}
		return r.create(context.WithoutCancel(ctx), settings, env) // A client that gave up will ask again.
	})
	if err == nil && !made.(Description).sameAs(settings) {
		return Description{}, fault.New(http.StatusConflict, "the idempotency key has made a sandbox with other settings: use a new key")
	}
	return made.(Description), err
}

// sameAs leaves out the timeout, which the sandbox has with its default.
func (s Settings) sameAs(other Settings) bool {
	s.Timeout = other.Timeout
	own, _ := s.encode() // Settings that are too large have made no sandbox.
	theirs, _ := other.encode()
	return own == theirs
}

func (r *Registry) create(ctx context.Context, settings Settings, env map[string]string) (Description, error) {
	j, err := r.jobOf(settings, env)
	if err != nil {
		sandbox.Refuse(j, r.config.Grants.Options, job.Invalid(cmp.Or(joberror.Reason(err), "bad_field"), "%v", err))
		return Description{}, err
	}
	ttl, labels, err := r.begin(settings)
	if err != nil {
		return Description{}, err
	}
	release, err := r.reserve(ctx, 1)
	if err != nil {
		return Description{}, err
	}
	defer release()
	s, result, err := session.CreateLabelled(ctx, j, ttl, labels, r.config.Grants.Options)
	if joberror.Reason(err) == "image_missing" {
		return Description{}, job.Invalid("image_missing", "template %.200q was not found, since %v", settings.Template, err)
	} else if s == nil {
		return Description{}, cmp.Or(err, ctx.Err(), errors.New(result.Message))
	}
	return r.welcome(s)
}

func (r *Registry) jobOf(settings Settings, env map[string]string) (j job.Job, err error) {
	if j, _, err = r.config.Grants.Session(); err != nil {
		return j, err
	}
	j.Collect.Paths = []string{} // E2B has no list of changes, and keeping one would freeze the sandbox at each call.
	// The last has Python's driver add charts and data to results.
	j.User, j.Env = r.config.User, map[string]string{"E2B_SANDBOX": "true", "E2B_TEMPLATE_ID": settings.Template, "HUTCH_E2B_RESULTS": "1"}
	maps.Copy(j.Env, env)
	if slices.ContainsFunc(settings.Network.HTTPSPorts, func(port int) bool { return port < 1 || port > 65535 }) {
		return j, fault.Invalid("network.httpsPorts: a port is a number from 1 to 65535")
	}
	if j.AllowHosts, err = settings.Network.hosts(r.config.Grants.Hosts, settings.Internet); err != nil {
		return j, err
	}
	if j.Secrets, err = settings.Network.secrets(j.AllowHosts); err != nil {
		return j, err
	}
	j.Image, err = r.imageOf(settings.Template)
	return j, err
}

// begin returns the lifetime and the labels of a new sandbox's session.
func (r *Registry) begin(settings Settings) (ttl time.Duration, labels map[string]string, err error) {
	life, err := r.lifeOf(settings, settings.Timeout)
	if err != nil {
		return 0, nil, err
	}
	settings.Timeout = life.timeout
	labels = map[string]string{ownerLabel: r.owner}
	if life.end != "" {
		labels[endLabel] = life.end
	}
	labels[settingsLabel], err = settings.encode()
	return life.ttl, labels, err
}

func (r *Registry) welcome(s *session.Session) (Description, error) {
	box, err := r.adopt(s)
	if err != nil {
		return Description{}, err
	}
	defer box.Close()
	r.schedulePause(box.Description)
	r.config.Log.Info("sandbox made", "sandbox", box.ID, "image", box.Image)
	return box.Description, nil
}

// Fork makes sandboxes with one's files and settings.
func (r *Registry) Fork(ctx context.Context, box *Sandbox, count int, timeout time.Duration) (forks []Description, err error) {
	// The parent may be from before the operator took hosts away.
	if !grants.Covers(r.config.Grants.Hosts, box.AllowHosts) {
		return nil, fault.Invalid("the sandbox reaches hosts that the server no longer allows: create another")
	}
	settings := box.Settings
	settings.Timeout, settings.IdempotencyKey = timeout, ""
	ttl, labels, err := r.begin(settings)
	if err != nil {
		return nil, err
	}
	release, err := r.reserve(ctx, count)
	if err != nil {
		return nil, err
	}
	defer release()
	sessions, err := box.Session.Fork(ctx, session.ForkOptions{Count: count, TTL: ttl, Labels: labels})
	for _, s := range sessions {
		fork, failure := r.welcome(s)
		forks, err = append(forks, fork), cmp.Or(err, failure)
	}
	return forks, err
}

// Kill removes a sandbox, even if the client does not wait for that.
func (r *Registry) Kill(ctx context.Context, box *Sandbox) error {
	if err := box.Session.Remove(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	r.forget(box.ID)
	r.config.Log.Info("sandbox killed", "sandbox", box.ID)
	return nil
}
