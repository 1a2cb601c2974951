package judge0

import (
	"container/list"
	"sync"
	"time"
)

const (
	keptFor   = time.Hour
	keptBytes = 256 << 20
	// overhead is what each submission counts for beside its texts, which so bounds their number too.
	overhead = 8 << 10
)

// store holds submissions in memory. It forgets the finished ones, oldest first, past an age or a size.
type store struct {
	keptFor  time.Duration
	capacity int

	mutex   sync.Mutex
	byToken map[string]*entry
	// finished has the oldest first, and size is theirs. The queue bounds the others.
	finished list.List
	size     int
}

type entry struct {
	submission
	at     *list.Element
	expiry *time.Timer
}

func newStore(keptFor time.Duration, capacity int) *store {
	return &store{keptFor: keptFor, capacity: capacity, byToken: map[string]*entry{}}
}

func (s *submission) size() int {
	size := overhead + len(s.message) + len(s.compileOutput)
	for _, text := range []*string{s.source, s.stdin, s.expected, s.zipped} {
		size += len(valueOf(text))
	}
	if s.run != nil {
		size += len(s.run.Stdout) + len(s.run.Stderr)
	}
	return size
}

// put adds a submission, or replaces one that had not finished.
func (s *store) put(added submission) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	e := &entry{submission: added}
	if s.byToken[added.token] = e; added.finished.IsZero() {
		return
	}
	for s.size += e.size(); s.size > s.capacity && s.finished.Len() > 0; {
		s.drop(s.finished.Front().Value.(*entry))
	}
	e.at, e.expiry = s.finished.PushBack(e), time.AfterFunc(s.keptFor, func() { s.remove(e.token) })
}

func (s *store) get(token string) (submission, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if e := s.byToken[token]; e != nil {
		return e.submission, true
	}
	return submission{}, false
}

// remove forgets a submission, if it has finished.
func (s *store) remove(token string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if e := s.byToken[token]; e != nil && e.at != nil {
		s.drop(e)
	}
}

func (s *store) drop(e *entry) {
	e.expiry.Stop()
	s.finished.Remove(e.at)
	delete(s.byToken, e.token)
	s.size -= e.size()
}
