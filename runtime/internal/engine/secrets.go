package engine

import (
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/job"
)

// withEgress adds what the relays of a job's sandboxes have to tell.
func withEgress(report runner.Report, a *admission.Admitted) runner.Report {
	report.SecretUses = a.Sandbox.Egress.Secrets.TakeUses()
	report.Warnings = append(report.Warnings, a.Sandbox.Egress.TakeWarnings()...)
	return report
}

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
