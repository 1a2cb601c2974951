// Package secret holds the values that a sandbox must not see, puts them into requests and takes them out of replies.
// It does not decide where a value may go.
package secret

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hutch/hutch/runtime/job"
)

const (
	// mostUses bounds the counts that a wildcard can make. Further hosts are counted under otherHosts.
	mostUses   = 256
	otherHosts = "(other hosts)"
)

// Secret never changes once it is in a Set. Its Value is "" if that was lost with a supervisor.
type Secret struct {
	job.Secret
	// Placeholder follows from the name alone, so files that hold it stay good in a fork and after a restart.
	Placeholder string
	set         *Set
	// forms are found at the first request, and shared by all.
	forms func() []form
}

// Set holds the secrets of a job or a session. It is safe for concurrent use, and a nil Set is empty.
type Set struct {
	// SessionID is for the command that sets a lost value again.
	SessionID string

	mutex   sync.Mutex
	secrets []*Secret
	uses    map[job.SecretUse]int
}

// Put adds secrets, each in place of any of its name.
func (s *Set) Put(secrets ...job.Secret) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, given := range secrets {
		given.Value = strings.TrimSpace(given.Value) // as HTTP does, and a file's last line needs
		placeholder := fmt.Sprintf("hutch-secret-%s-%.4x", given.Name, sha256.Sum256([]byte(given.Name)))
		others := slices.DeleteFunc(slices.Clone(s.secrets), func(old *Secret) bool { return old.Name == given.Name })
		added := &Secret{Secret: given, Placeholder: placeholder, set: s}
		added.forms = sync.OnceValue(added.findForms)
		s.secrets = append(others, added)
	}
}

// All returns a list that the caller must not change.
func (s *Set) All() []*Secret {
	if s == nil {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.secrets
}

// Export returns the secrets as Put takes them.
func (s *Set) Export() (secrets []job.Secret) {
	for _, each := range s.All() {
		secrets = append(secrets, each.Secret)
	}
	return secrets
}

// Holds reports whether the Set has just this secret.
func (s *Set) Holds(given job.Secret) bool {
	return slices.ContainsFunc(s.All(), func(own *Secret) bool {
		return own.Name == given.Name && own.Value == strings.TrimSpace(given.Value) && own.Header == given.Header && slices.Equal(own.Hosts, given.Hosts)
	})
}

// Env returns the variables that hold the placeholders.
func (s *Set) Env() map[string]string {
	env := map[string]string{}
	for _, each := range s.All() {
		if each.Header == "" {
			env[each.Name] = each.Placeholder
		}
	}
	return env
}

// CountUse notes that the value went to a host.
func (s *Secret) CountUse(host string) {
	set, use := s.set, job.SecretUse{Name: s.Name, Host: host}
	set.mutex.Lock()
	defer set.mutex.Unlock()
	if set.uses == nil {
		set.uses = map[job.SecretUse]int{}
	}
	if set.uses[use] == 0 && len(set.uses) >= mostUses {
		use.Host = otherHosts
	}
	set.uses[use]++
}

// TakeUses returns those since it was last called, by name and host.
func (s *Set) TakeUses() []job.SecretUse {
	if s == nil {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	uses := slices.SortedFunc(maps.Keys(s.uses), func(a, b job.SecretUse) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Host, b.Host)) })
	for i, use := range uses {
		uses[i].Count = s.uses[use]
	}
	s.uses = nil
	return uses
}
