package session

import (
	"context"
	"time"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// Checkpoint is a saved state of a session's files.
type Checkpoint struct {
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
	// Bytes is what it added on disk when it was taken.
	Bytes int64 `json:"bytes"`
}

// Checkpoint saves the session's files between two steps, and returns the name: with "", one of its own choice.
// Processes and variables go on as they were.
func (s *Session) Checkpoint(ctx context.Context, name string) (string, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Checkpoint, Target: name}, Streams{})
	return reply.Name, err
}

// Checkpoints lists them, the oldest first. It neither waits for a step nor starts a supervisor.
func (s *Session) Checkpoints() ([]Checkpoint, error) {
	record, err := s.record()
	list := []Checkpoint{}
	for _, each := range record.Checkpoints {
		list = append(list, Checkpoint{each.Name, each.CreatedAt, each.Bytes})
	}
	return list, err
}

// RemoveCheckpoint frees what no other checkpoint and no fork needs of it.
func (s *Session) RemoveCheckpoint(ctx context.Context, name string) error {
	if name == "" {
		return job.Invalid("bad_field", "name the checkpoint to remove")
	}
	_, err := s.call(ctx, wire.Request{Op: wire.RemoveCheckpoint, Target: name}, Streams{})
	return err
}

// Rollback ends every process and restores the files of a checkpoint: with "", the latest. It returns the name.
// All checkpoints stay, and the next step says StateLost.
func (s *Session) Rollback(ctx context.Context, name string) (string, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Rollback, Target: name}, Streams{})
	return reply.Name, err
}
