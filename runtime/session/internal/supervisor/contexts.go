package supervisor

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"

	"github.com/hutch/hutch/runtime/internal/engine"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

func (s *supervisor) listContexts(*client, wire.Request) (reply wire.Reply, err error) {
	reply.Contexts, err = s.folder.LoadContexts()
	return reply, err
}

func (s *supervisor) createContext(_ *client, box *sandbox, request wire.Request) (wire.Reply, error) {
	created, err := box.Contexts.Define(request.Context, s.options(request))
	if err != nil {
		return wire.Reply{}, err
	}
	if created.Name == "" {
		created.Name = strings.ToLower(rand.Text())
	}
	s.contexts.Lock()
	defer s.contexts.Unlock()
	all, err := s.folder.LoadContexts()
	switch {
	case err != nil:
		return wire.Reply{}, err
	case !regexp.MustCompile(`^[\pL\pN._-]{1,64}$`).MatchString(created.Name):
		return wire.Reply{}, job.Invalid("bad_field", "%.80q is no name for a context: use up to 64 letters, digits, dots, dashes and underscores", created.Name)
	case slices.ContainsFunc(all, isNamed(created.Name)):
		return wire.Reply{}, job.Invalid("context_exists", "the session has a context %q already: use it, or choose another name", created.Name)
	case len(all) >= job.MaxCellContexts:
		return wire.Reply{}, job.Invalid("too_many_contexts", "a session has at most %d contexts: remove one", job.MaxCellContexts)
	}
	return wire.Reply{Contexts: []job.CellContext{created}}, s.folder.SaveContexts(append(all, created))
}

// endContext restarts or removes one. It takes no turn, since the context's own cell may be what holds that.
func (s *supervisor) endContext(_ *client, box *sandbox, request wire.Request) (wire.Reply, error) {
	if err := s.checkAwake(); err != nil {
		return wire.Reply{}, err
	}
	s.contexts.Lock()
	defer s.contexts.Unlock()
	all, at, err := s.findContext(request.Context.Name)
	if err == nil && request.Op == wire.RemoveContext {
		err = s.folder.SaveContexts(slices.Delete(all, at, at+1))
	}
	if err != nil {
		return wire.Reply{}, err
	}
	return wire.Reply{}, box.Contexts.End(request.Context.Name)
}

func (s *supervisor) openContext(box *sandbox, name string) (*engine.Context, error) {
	s.contexts.Lock()
	defer s.contexts.Unlock()
	all, at, err := s.findContext(name)
	if err != nil {
		return nil, err
	}
	return box.Contexts.Open(all[at]), nil
}

func (s *supervisor) findContext(name string) (all []job.CellContext, at int, err error) {
	all, err = s.folder.LoadContexts()
	if at = slices.IndexFunc(all, isNamed(name)); at < 0 && err == nil {
		err = job.Invalid("context_unknown", "the session has no context %.80q: create it first", name)
	}
	return all, at, err
}

func isNamed(name string) func(job.CellContext) bool {
	return func(c job.CellContext) bool { return c.Name == name }
}
