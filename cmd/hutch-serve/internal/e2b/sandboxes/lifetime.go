package sandboxes

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
)

// pauseRetry is the wait before another try at an automatic pause that failed.
const pauseRetry = 10 * time.Second

// A life is a sandbox's timeout, as its session keeps it.
type life struct {
	timeout, ttl time.Duration
	// end is the value of endLabel.
	end string
}

// lifeOf leaves a sandbox that is to pause all the time that the policy allows. A timeout of 0 is the default.
func (r *Registry) lifeOf(settings Settings, timeout time.Duration) (life, error) {
	_, longest, err := r.config.Grants.Session()
	switch timeout = cmp.Or(timeout, min(defaultTimeout, longest)); {
	case err != nil:
		return life{}, err
	case timeout > longest:
		return life{}, fault.Invalid("timeout is %v, and the operator's policy allows at most %v", timeout, longest)
	case settings.AutoPause:
		return life{timeout, longest, endIn(timeout)}, nil
	}
	return life{timeout, timeout, ""}, nil
}

func endIn(timeout time.Duration) string {
	return time.Now().Add(timeout).UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano)
}

// change calls do with the sandbox as it is now, while nothing else changes it, and to its end whatever the client does.
func (r *Registry) change(ctx context.Context, box *Sandbox, do func(context.Context) error) error {
	box.tracked.changing.Lock()
	defer box.tracked.changing.Unlock()
	if err := box.refresh(); err != nil {
		return err
	}
	err := do(context.WithoutCancel(ctx))
	if box.refresh() == nil {
		r.schedulePause(box.Description)
	}
	return err
}

func (l life) give(ctx context.Context, box *Sandbox) error {
	// A life so short that it is over already is no failure.
	if _, err := box.Session.SetTTL(ctx, l.ttl); joberror.Reason(err) == "session_expired" {
		return nil
	} else if err != nil || l.end == box.Labels[endLabel] {
		return err
	}
	return box.Session.SetLabels(ctx, map[string]string{endLabel: l.end})
}

// SetTimeout has a running sandbox end so long from now.
func (r *Registry) SetTimeout(ctx context.Context, box *Sandbox, timeout time.Duration) error {
	return r.change(ctx, box, func(ctx context.Context) error {
		life, err := r.lifeOf(box.Settings, timeout)
		if box.Paused() {
			return fault.New(http.StatusConflict, "the sandbox is paused, and has no timeout: connect to it with one")
		} else if err != nil {
			return err
		}
		return life.give(ctx, box)
	})
}

// Connect resumes a sandbox, with dropMemory without its processes. It only lengthens the life of one that runs.
func (r *Registry) Connect(ctx context.Context, box *Sandbox, timeout time.Duration, dropMemory bool) (resumed bool, err error) {
	err = r.change(ctx, box, func(ctx context.Context) error {
		life, err := r.lifeOf(box.Settings, timeout)
		if resumed = box.Paused(); err != nil || !resumed && time.Until(box.End()) >= life.timeout {
			return err
		}
		if resumed && dropMemory {
			err = endProcesses(ctx, box)
		}
		// The life comes first, so that a crash leaves no sandbox that runs for ever.
		if err == nil {
			err = life.give(ctx, box)
		}
		if err != nil || !resumed {
			return err
		}
		return box.Session.Resume(ctx)
	})
	return resumed, err
}

// Wake resumes a sandbox that traffic may resume, and refuses any other that is paused.
func (r *Registry) Wake(ctx context.Context, box *Sandbox) (err error) {
	switch {
	case box.Paused() && box.AutoResume:
		_, err = r.Connect(ctx, box, box.Timeout, false)
	case box.Paused():
		err = job.Invalid("session_paused", "the sandbox is paused")
	}
	return err
}

// Pause freezes a sandbox, which then lasts for as long as the policy allows.
func (r *Registry) Pause(ctx context.Context, box *Sandbox, dropMemory bool) error {
	return r.change(ctx, box, func(ctx context.Context) error {
		if box.Paused() && box.Labels[endLabel] != "" {
			return fault.New(http.StatusConflict, "the sandbox is paused already")
		}
		return r.pause(ctx, box, dropMemory)
	})
}

func (r *Registry) pause(ctx context.Context, box *Sandbox, dropMemory bool) error {
	_, longest, err := r.config.Grants.Session()
	if err == nil {
		err = box.Session.Pause(ctx)
	}
	if err == nil {
		err = life{ttl: longest, end: endIn(0)}.give(ctx, box)
	}
	if err != nil || !dropMemory {
		return err
	}
	return endProcesses(ctx, box)
}

// endProcesses starts a paused sandbox again on its files.
func endProcesses(ctx context.Context, box *Sandbox) error {
	name, err := box.Session.Checkpoint(ctx, "")
	if joberror.Reason(err) == "session_paused" {
		return fault.Invalid("memory: the sandbox is paused with its memory, which cannot be dropped in the middle of a cell: let the cell end first")
	} else if err != nil {
		return err
	}
	_, err = box.Session.Rollback(ctx, name)
	return cmp.Or(err, box.Session.RemoveCheckpoint(ctx, name))
}

func (r *Registry) schedulePause(d Description) {
	if d.AutoPause && !d.Paused() {
		r.pauseIn(d.ID, time.Until(d.End()))
	}
}

func (r *Registry) pauseIn(id string, wait time.Duration) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if t := r.known[id]; t != nil && t.pause != nil {
		t.pause.Reset(wait)
	} else if t != nil {
		t.pause = time.AfterFunc(wait, func() { r.pauseIfDue(id) })
	}
}

func (r *Registry) pauseIfDue(id string) {
	ctx := context.Background()
	box, err := r.Get(ctx, id)
	if err == nil {
		defer box.Close()
		err = r.change(ctx, box, func(ctx context.Context) error {
			if box.Paused() || time.Until(box.End()) > 0 {
				return nil
			}
			return r.pause(ctx, box, box.DropMemory)
		})
	}
	if err != nil && !joberror.IsGone(err) {
		r.config.Log.Error("cannot pause a sandbox at its timeout", "sandbox", id, "error", err)
		r.pauseIn(id, pauseRetry)
	}
}
