package engine

import (
	"github.com/hutch/hutch/runtime/job"
)

// SetSecret sets or replaces a secret, for the requests that begin from now on.
func (s *Session) SetSecret(secret job.Secret) error {
	if err := s.defaults.CheckSecret(secret); err != nil {
		return err
	} else if err := s.sandbox.Trust(); err != nil {
		return err
	}
	s.defaults.Egress.Secrets.Put(secret)
	return nil
}
