package egress

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hutch/hutch/runtime/internal/secret"
	"github.com/hutch/hutch/runtime/internal/trust"
	"github.com/hutch/hutch/runtime/job"
)

// mostWarnings bounds those of one job or step.
const mostWarnings = 8

// Settings say how allowed connections are made. The sandboxes of one job share them, and the zero value dials directly.
type Settings struct {
	Secrets *secret.Set
	// Roots are trusted beside the host's own authorities.
	Roots    []*x509.Certificate
	upstream *upstreamProxy
	warnings *warnings
}

// NewSettings checks the secrets' hosts and the operator's options.
func NewSettings(secrets []job.Secret, options job.Options) (s Settings, err error) {
	s = Settings{Secrets: &secret.Set{}, warnings: &warnings{}}
	for _, each := range secrets {
		if err := CheckSecretHosts(each); err != nil {
			return s, err
		}
	}
	if s.Secrets.Put(secrets...); len(secrets) > 0 {
		go func() { _, _ = x509.SystemCertPool() }() // The first request would wait for these to be read.
	}
	if s.upstream, err = newUpstreamProxy(options.UpstreamProxy); err == nil {
		s.Roots, err = trust.Load(options.CAFile)
	}
	if s.upstream != nil && s.upstream.unset {
		_ = s.warn("--upstream-proxy is env, but hutch has neither $https_proxy nor $http_proxy, so it dials directly")
	}
	return s, err
}

// CheckSecretHosts refuses an entry that is none, or that stands for anybody's server.
func CheckSecretHosts(s job.Secret) error {
	for i, entry := range s.Hosts {
		parsed, err := parseRule(strings.TrimSpace(entry))
		if err != nil {
			return job.Invalid("bad_field", "host %d of the secret %s: %v", i+1, s.Name, err)
		} else if !parsed.exact() && strings.Count(parsed.host, ".") < 2 {
			return job.Invalid("bad_field", "the secret %s would go to anybody's server under %q: name its hosts, or their domain", s.Name, parsed.host)
		}
	}
	return nil
}

// NeedsTrust reports whether programs must be given authorities beyond their image's.
func (s Settings) NeedsTrust() bool { return len(s.Roots)+len(s.Secrets.All()) > 0 }

// warnings tell of the failures that only the operator can mend, and that a program may not pass on.
type warnings struct {
	mutex sync.Mutex
	texts []string
}

// warn returns the error for the program.
func (s Settings) warn(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if w := s.warnings; w != nil {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		if len(w.texts) < mostWarnings && !slices.Contains(w.texts, err.Error()) {
			w.texts = append(w.texts, err.Error())
		}
	}
	return err
}

// TakeWarnings returns those since it was last called.
func (s Settings) TakeWarnings() (taken []string) {
	if w := s.warnings; w != nil {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		taken, w.texts = w.texts, nil
	}
	return taken
}

// roots returns nil, for the host's own, unless the operator adds some.
func (s Settings) roots() *x509.CertPool {
	if len(s.Roots) == 0 {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, root := range s.Roots {
		pool.AddCert(root)
	}
	return pool
}
