package session

import (
	"context"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// CreateContext adds a named interpreter, and returns it with its defaults, and with a random name if it had none. A session
// has at most [job.MaxCellContexts]. They outlast a rollback and their supervisor, though their variables do not.
func (s *Session) CreateContext(ctx context.Context, c job.CellContext) (job.CellContext, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.CreateContext, Context: c}, Streams{})
	if err != nil {
		return job.CellContext{}, err
	}
	return reply.Contexts[0], nil
}

// Contexts lists those that were created, the oldest first.
func (s *Session) Contexts(ctx context.Context) ([]job.CellContext, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Contexts}, Streams{})
	return append([]job.CellContext{}, reply.Contexts...), err
}

// RunInContext is [Session.RunWith] for a cell of a context, whose language, user and working directory the Job takes.
// It is a step, so it waits for the cells of other contexts. The end of ctx interrupts it, and keeps the variables.
func (s *Session) RunInContext(ctx context.Context, name string, j job.Job, streams Streams) (job.Result, error) {
	switch {
	case name == "":
		return refuse(j, s.options, job.Invalid("context_unknown", "name the context to run the cell in"))
	case len(j.Command) > 0 || j.Background || !j.TTY.IsZero() || j.Cell != nil && !*j.Cell:
		return refuse(j, s.options, job.Invalid("conflict", "a context runs only cells: leave out command, background, tty and cell, or run it as a plain step"))
	}
	return s.run(ctx, wire.Request{Op: wire.Step, Job: j, Context: job.CellContext{Name: name}}, streams)
}

// RestartContext clears a context's variables. It stops the cell that runs in it, and all that its cells have started.
func (s *Session) RestartContext(ctx context.Context, name string) error {
	_, err := s.call(ctx, wire.Request{Op: wire.RestartContext, Context: job.CellContext{Name: name}}, Streams{})
	return err
}

// RemoveContext is [Session.RestartContext], and also frees the name.
func (s *Session) RemoveContext(ctx context.Context, name string) error {
	_, err := s.call(ctx, wire.Request{Op: wire.RemoveContext, Context: job.CellContext{Name: name}}, Streams{})
	return err
}
