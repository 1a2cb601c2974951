package session

import (
	"context"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// SetSecret sets or replaces a secret, for hosts that the session allows already. Only the supervisor's memory holds
// the value, so after a restart it must be set again.
func (s *Session) SetSecret(ctx context.Context, secret job.Secret) error {
	_, err := s.call(ctx, wire.Request{Op: wire.SetSecret, Secrets: []job.Secret{secret}}, Streams{})
	return err
}
