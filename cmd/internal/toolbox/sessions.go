package toolbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

type createArguments struct {
	Language string `json:"language,omitempty" jsonschema:"The language that the session is for. Leave it out for a session that has them all."`
}

type sessionArguments struct {
	SessionID string `json:"session_id" jsonschema:"What create_sandbox_session returned."`
}

type sessionState struct {
	SessionID string `json:"session_id"`
	Destroyed bool   `json:"destroyed,omitempty"`
}

func (b *Box) createSession(ctx context.Context, arguments createArguments) (Reply, error) {
	j := b.config.Job
	if arguments.Language != "" {
		language, err := b.language(arguments.Language)
		if err != nil {
			return Reply{}, err
		}
		j.Image = cmp.Or(j.Image, language.Image)
	}
	b.forgetEnded(ctx)
	select {
	case b.opened <- struct{}{}:
	default:
		return Reply{}, fmt.Errorf("the operator allows %d sessions at a time (--max-sessions): use or destroy one of %s",
			cap(b.opened), strings.Join(b.sessionIDs(), ", "))
	}
	s, result, err := session.CreateForCaller(ctx, j, time.Duration(cmp.Or(b.config.TTL, job.Forever)), b.config.Options)
	if b.config.TTL == 0 && joberror.Reason(err) == "policy" { // The policy may cap lifetimes, and then a session's default fits it.
		s, result, err = session.CreateForCaller(ctx, j, 0, b.config.Options)
	}
	if s == nil {
		<-b.opened
		return Reply{}, cmp.Or(err, errors.New(describe(b.shorten(result))))
	}
	b.mutex.Lock()
	b.sessions[s.ID()], b.processes[s.ID()] = s, map[string]*process{}
	b.mutex.Unlock()
	// After a cancelled call the model never learns the id, so it could not destroy the session.
	if err := ctx.Err(); err != nil {
		return Reply{}, errors.Join(err, b.remove(ctx, s.ID()))
	}
	return Reply{Text: "session_id: " + s.ID(), Structured: sessionState{SessionID: s.ID()}}, nil
}

func (b *Box) destroySession(ctx context.Context, arguments sessionArguments) (Reply, error) {
	if err := b.remove(ctx, arguments.SessionID); err != nil {
		return Reply{}, err
	}
	return Reply{Text: "The session is destroyed.", Structured: sessionState{SessionID: arguments.SessionID, Destroyed: true}}, nil
}

// session finds only what this Box created: the user's other sessions may have wider limits, paths and hosts.
func (b *Box) session(id string) (*session.Session, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if s := b.sessions[id]; s != nil {
		return s, nil
	}
	return nil, job.Invalid("session_unknown", "there is no session %.80q: create_sandbox_session makes one", id)
}

// remove finishes even when ctx has ended.
func (b *Box) remove(ctx context.Context, id string) error {
	s, err := b.session(id)
	if err != nil {
		return err
	}
	_ = b.keepPatch(ctx, s) // A process may have written since the last call. It reports its own failure.
	if err := s.Remove(context.WithoutCancel(ctx)); err != nil && !joberror.IsGone(err) {
		return err
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.sessions[id] == nil {
		return nil // Another call was quicker.
	}
	delete(b.sessions, id)
	delete(b.processes, id)
	<-b.opened
	return s.Close()
}

// forgetEnded frees the places of sessions that expired, or that the operator removed.
func (b *Box) forgetEnded(ctx context.Context) {
	for _, id := range b.sessionIDs() {
		if s, err := b.session(id); err == nil {
			if _, err := s.Info(); joberror.IsGone(err) {
				_ = b.remove(ctx, id) // If this fails, Close tries again and reports it.
			}
		}
	}
}

func (b *Box) sessionIDs() []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Sorted(maps.Keys(b.sessions))
}
