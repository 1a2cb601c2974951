// Package toolbox offers sandboxes to a model as tools, whichever protocol carries the calls.
//
// A model supplies code, commands and paths inside a sandbox. Everything else comes from the operator's settings.
package toolbox

import (
	"context"
	"errors"
	"sync"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/session"
)

// Box holds the sessions that one model has created. It is safe for concurrent use.
type Box struct {
	config cli.ToolSettings
	// running and opened hold a token for each job outside a session, and for each session.
	running, opened chan struct{}
	// writing keeps the edits that a model asks for at once from undoing each other.
	writing sync.Mutex

	mutex    sync.Mutex
	sessions map[string]*session.Session
	// processes has an entry for each of sessions, by the ids of both.
	processes map[string]map[string]*process
}

// New returns a Box with no sessions.
func New(config cli.ToolSettings) *Box {
	return &Box{
		config:    config,
		running:   make(chan struct{}, config.Parallel),
		opened:    make(chan struct{}, config.MaxSessions),
		sessions:  map[string]*session.Session{},
		processes: map[string]map[string]*process{},
	}
}

// Close removes every session. Call it once the last tool has returned.
func (b *Box) Close(ctx context.Context) error {
	var errs []error
	for _, id := range b.sessionIDs() {
		errs = append(errs, b.remove(ctx, id))
	}
	return errors.Join(errs...)
}
