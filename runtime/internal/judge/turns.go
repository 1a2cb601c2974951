package judge

import (
	"sync"
	"time"
)

// A turn says whose clock runs. One always does, so a dialogue always ends.
type turn int

const (
	// solutionsTurn is also that of two sides that wait for each other.
	solutionsTurn turn = iota
	interactorsTurn
	// bothTurns is for two sides that compute at once.
	bothTurns
)

// turns adds up the time in which each side of a dialogue has waited for the other. It is safe for concurrent use.
type turns struct {
	mutex   sync.Mutex
	present turn
	since   time.Time
	spent   [3]time.Duration
}

func (t *turns) set(next turn) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	now := time.Now()
	t.spent[t.present] += now.Sub(t.since)
	t.present, t.since = next, now
}

func (t *turns) total(of turn) time.Duration {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.present == of {
		return t.spent[of] + time.Since(t.since)
	}
	return t.spent[of]
}

// excuse returns a function that tells how long it has been the other side's turn, since its own first call.
func (t *turns) excuse(other turn) func() time.Duration {
	before := sync.OnceValue(func() time.Duration { return t.total(other) })
	return func() time.Duration { return -before() + t.total(other) }
}
