package watch

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"

	"github.com/hutch/hutch/runtime/job"
)

const maxWatchers = 32

// Set names a session's watchers. The zero value is ready to use, and it is safe for concurrent use.
type Set struct {
	mutex   sync.Mutex
	members map[string]member
	folders atomic.Int64
}

type member struct {
	*Watcher
	stop context.CancelFunc
}

// Add returns the name. If there is no room, it calls stop.
func (s *Set) Add(w *Watcher, stop context.CancelFunc) (string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.members) >= maxWatchers {
		stop()
		return "", job.Invalid("too_many_watchers", "a session has at most %d watchers: stop one", maxWatchers)
	}
	if s.members == nil {
		s.members = map[string]member{}
	}
	name := rand.Text()
	s.members[name] = member{w, stop}
	return name, nil
}

// Find returns one that was not removed.
func (s *Set) Find(name string) (*Watcher, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if found, known := s.members[name]; known {
		return found.Watcher, nil
	}
	return nil, job.Invalid("watcher_unknown", "the session has no watcher %.40q: start another", name)
}

// Remove stops one, if it is there.
func (s *Set) Remove(name string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if found, known := s.members[name]; known {
		found.stop()
		delete(s.members, name)
	}
}
