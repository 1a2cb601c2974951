package admission

import (
	"slices"

	"github.com/hutch/hutch/runtime/internal/egress"
	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
)

// withSecretHosts allows the hosts of the Job's secrets. A step's list that is empty stays so, and is its session's.
func withSecretHosts(j job.Job, isStep bool) job.Job {
	if isStep && len(j.AllowHosts) == 0 {
		return j
	}
	for _, s := range j.Secrets {
		for _, host := range s.Hosts {
			if !slices.Contains(j.AllowHosts, host) {
				j.AllowHosts = append(slices.Clip(j.AllowHosts), host)
			}
		}
	}
	return j
}

// egressOf returns a sandbox's settings. A step may only repeat those of its session.
func egressOf(j job.Job, options job.Options, session *Session) (egress.Settings, error) {
	if session == nil {
		return egress.NewSettings(j.Secrets, options)
	}
	for _, s := range j.Secrets {
		if !session.Egress.Secrets.Holds(s) {
			return session.Egress, job.Invalid("session_fixed", "a step has the secrets of its session: set %s with \"hutch session secret\"", s.Name)
		}
	}
	if options.UpstreamProxy != session.Options.UpstreamProxy || options.CAFile != session.Options.CAFile {
		return session.Egress, job.Invalid("session_fixed", "--upstream-proxy and --ca-file were fixed when the session was created: leave them out, or create another session")
	}
	return session.Egress, nil
}

// CheckSecret refuses a secret that is malformed, or for a host that the session cannot reach.
func (s Session) CheckSecret(secret job.Secret) error {
	if err := (job.Job{Secrets: []job.Secret{secret}, Env: s.Job.Env}).Validate(); err != nil {
		return err
	} else if err := egress.CheckSecretHosts(secret); err != nil {
		return err
	}
	held := s.Egress.Secrets.Export()
	if len(held) >= job.MostSecrets && !slices.ContainsFunc(held, func(old job.Secret) bool { return old.Name == secret.Name }) {
		return job.Invalid("bad_field", "the session has %d secrets, and takes no more: replace one, or create another session", len(held))
	}
	for _, host := range secret.Hosts {
		if !policy.Covers(s.Job.AllowHosts, host) {
			return job.Invalid("session_fixed", "the session does not allow all of %s, only %q: name one of those, or create a session with --allow-host %[1]s", host, s.Job.AllowHosts)
		}
	}
	return nil
}
