package seccomp

import (
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/hutch/hutch/seccomp/internal/abi"
	"github.com/hutch/hutch/seccomp/internal/notify"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

// Denial counts the refusals of one call. A call through another entry point has that in its name, as in "i386:open".
type Denial struct {
	Name  string
	Count int
	// Socket is the family, type and protocol of the first refusal, if the call is socket.
	Socket *[3]int
}

// Watcher answers the calls that a filter sends it, from their registers alone, and counts the denials.
type Watcher struct {
	filter   *Filter
	denied   func() bool
	listener *notify.Listener

	mu     sync.Mutex
	counts map[string]int
	socket *[3]int
	used   map[use]bool
}

// Watch takes over the listener that a process got when it loaded the filter, and serves it until no process is left
// under that filter. If denied is not nil it runs after each denial is counted, and must not wait for [Watcher.Close].
// When it returns false the call is left waiting, for a job that is about to be killed.
func (f *Filter) Watch(listener *os.File, denied func() (answer bool)) *Watcher {
	w := &Watcher{filter: f, denied: denied, counts: map[string]int{}, used: map[use]bool{}}
	w.listener = notify.Serve(listener, w.decide)
	return w
}

func (w *Watcher) decide(call notify.Call) notify.Answer {
	name, native := abi.Name(call.Arch, call.Number)
	action := rule.Denied
	if native {
		action = w.filter.table.Decide(name, call.Args)
	}
	// Only a learning filter sends calls that it does not deny. Under any other, no call ever continues.
	if learning := w.filter.learning; learning != nil && (action.Kind == rule.Allow || action.Kind == rule.Decline) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.used[use{name, learning.table.Match(name, call.Args)}] = true
		return notify.Answer{Continue: action.Kind == rule.Allow, Errno: action.Errno}
	}
	if action.Kind != rule.Deny {
		action = rule.Denied
	}
	w.mu.Lock()
	if w.counts[name]++; name == "socket" && w.counts[name] == 1 {
		const typeMask = 0xf // without SOCK_CLOEXEC and SOCK_NONBLOCK
		w.socket = &[3]int{int(uint32(call.Args[0])), int(call.Args[1] & typeMask), int(uint32(call.Args[2]))}
	}
	w.mu.Unlock()
	return notify.Answer{Errno: action.Errno, Withhold: w.denied != nil && !w.denied()}
}

// Take returns the denials since the last Take, sorted by name.
func (w *Watcher) Take() []Denial {
	w.mu.Lock()
	defer w.mu.Unlock()
	var denials []Denial
	for _, name := range slices.Sorted(maps.Keys(w.counts)) {
		denials = append(denials, Denial{Name: name, Count: w.counts[name]})
		if name == "socket" {
			denials[len(denials)-1].Socket = w.socket
		}
	}
	clear(w.counts)
	return denials
}

// Learned returns the smallest profile that allows what was called so far, or nil without [Options.Learn].
func (w *Watcher) Learned() *Profile {
	if w.filter.learning == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.filter.learning.narrow(w.used)
}

// Close stops watching, and returns the error that stopped it earlier, if any. From then on a denied call fails with
// ENOSYS, and so does one that was left waiting. Take and Learned still work.
func (w *Watcher) Close() error { return w.listener.Close() }
