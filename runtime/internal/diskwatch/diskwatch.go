// Package diskwatch holds a sandbox to its limit on disk where the kernel gives no quota.
//
// Counting files is slow, and reading the host's free space is quick. So a [Watch] reads the latter often, and counts
// when so much has gone that the limit may be passed. It also counts now and then, since others free space too.
package diskwatch

import (
	"errors"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// The pause between two looks depends on the room that is left, and grows to idlePause while all processes sleep.
	leastPause, busyPause, idlePause = 2 * time.Millisecond, 100 * time.Millisecond, time.Second
	// lookFactor is how many times as long as a look the pause is at least, so that a slow host has time for the job.
	lookFactor = 10

	// quickCount is how many entries are counted while the sandbox runs on. For more it is frozen.
	quickCount = 2000
	// restFactor is how many times as long as a count took it is until the next one that nothing calls for.
	restFactor = 50
	// largeMargin keeps others' writes to the host's disk from freezing a nearly full sandbox all the time.
	largeMargin = 32 << 20

	// slack is what a sandbox that is past its limit may add, since even deleting writes a little.
	slack = 1 << 20
	// hostReserve is the free space below which the host's disk counts as nearly full.
	hostReserve = 512 << 20
)

// TimeToFill is the least time in which a program is taken to write so many bytes.
func TimeToFill(room int64) time.Duration {
	const bytesPerMillisecond = 2 << 20
	return time.Duration(room/bytesPerMillisecond) * time.Millisecond
}

// A Cause is why a tree was stopped.
type Cause int32

// The causes.
const (
	NotStopped Cause = iota
	PastLimit
	// HostFull covers the deleted files that no count finds, such as those that only a mapping holds.
	HostFull
)

// A Tree is a group of processes.
type Tree interface {
	PIDs() []int
	CPUTime() time.Duration
	// StopForDisk returns once all have ended.
	StopForDisk(Cause)
}

// Sandbox is what is watched.
type Sandbox struct {
	Upper *os.File
	Limit int64
	Trees func() []Tree
	// Frozen calls use while nothing runs. Idle reports whether nothing can run before the next call of Wake.
	Frozen func(use func() error) error
	Idle   func() bool
}

// A Watch stops the processes that take a sandbox past its limit. Check, Wake and Close do nothing to nil.
type Watch struct {
	sandbox     Sandbox
	wake        chan struct{}
	done, ended chan struct{}
	close       sync.Once

	mutex sync.Mutex
	// ceiling is the limit, or a little above what is used while that is past it.
	used, ceiling int64
	// These are as of the last count.
	counted time.Time
	took    time.Duration
	cpu     map[Tree]time.Duration
	large   bool
	// taken is what has gone from the host's free space since then, up to when that was free. What came back does not count.
	taken int64
	free  free
	// mostFree is the most that the host has had free, since the last stop for want of that.
	mostFree int64
	stopped  bool
}

// Start counts what is there, and watches from then on.
func Start(sandbox Sandbox) (*Watch, error) {
	w := &Watch{sandbox: sandbox, wake: make(chan struct{}, 1), done: make(chan struct{}), ended: make(chan struct{})}
	if _, err := w.Recount(); err != nil {
		return nil, err
	}
	w.mostFree = w.free.bytes
	go w.run()
	return w, nil
}

// Wake tells of a process that has begun to run.
func (w *Watch) Wake() {
	if w != nil {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// Close returns once the watch has ended.
func (w *Watch) Close() {
	if w != nil {
		w.close.Do(func() { close(w.done) })
		<-w.ended
	}
}

func (w *Watch) run() {
	defer close(w.ended)
	var (
		next  <-chan time.Time
		pause time.Duration
		spent time.Duration
	)
	for {
		woken := false
		select {
		case <-w.done:
			return
		case <-w.wake:
			woken = true
		case <-next:
		}
		before, began := spent, time.Now()
		spent = 0
		for _, tree := range w.sandbox.Trees() {
			spent += tree.CPUTime()
		}
		if woken || spent != before {
			least := max(leastPause, lookFactor*time.Since(began))
			pause = min(max(TimeToFill(w.look(false)), least), busyPause)
		} else {
			pause = min(2*pause, idlePause)
		}
		if next = nil; !w.sandbox.Idle() {
			next = time.After(pause)
		}
	}
}

// Check is for the start and the end of a step, so that neither its outcome nor the blame depends on chance.
func (w *Watch) Check() {
	if w != nil {
		w.look(true)
	}
}

// look returns the room that is sure to be left.
func (w *Watch) look(last bool) int64 {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	now := freeAround(w.sandbox.Upper)
	if w.mostFree = max(w.mostFree, now.bytes); now.bytes < hostReserve && w.mostFree-now.bytes > w.sandbox.Limit+hostReserve/8 {
		w.stop(w.sandbox.Trees(), HostFull)
		w.mostFree = now.bytes
		return 0
	}
	w.taken, w.free = w.taken+now.takenSince(w.free), now
	room := w.ceiling - w.used - w.taken
	alarm := room < -largeMargin || room < 0 && (last || !w.large)
	if !alarm && time.Since(w.counted) < max(restFactor*w.took, busyPause) && (w.large || !last) {
		return room
	}
	before := w.cpu
	stopWriters := func() {
		// A tree that has not run since the last count has written nothing.
		w.stop(slices.DeleteFunc(w.sandbox.Trees(), func(tree Tree) bool { return tree.CPUTime() == before[tree] }), PastLimit)
	}
	if err := w.count(stopWriters); err != nil {
		if w.counted = time.Now(); errors.Is(err, unix.EMFILE) {
			stopWriters() // Folders too deep to count could hide any amount.
		}
	}
	return w.ceiling - w.used
}

// stop counts again, since the files that only those trees held have gone with them.
func (w *Watch) stop(trees []Tree, cause Cause) {
	for _, tree := range trees {
		tree.StopForDisk(cause)
	}
	w.stopped = w.stopped || len(trees) > 0
	_ = w.count(nil) // The next look counts again.
}

// Recount returns what the files take, and stops nothing for that. It is for when hutch itself has written.
func (w *Watch) Recount() (used int64, err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	err = w.count(nil)
	return w.used, err
}

// count calls tooMuch if the files are past the ceiling. If that is nil, the ceiling gives way.
func (w *Watch) count(tooMuch func()) error {
	settle := func(entries int) error {
		if err := w.measure(entries); err != nil {
			return err
		}
		if w.used > w.ceiling && tooMuch != nil && entries == quickCount {
			// What ran meanwhile may have had one file counted, deleted it, and had the next counted too.
			if err := w.measure(entries); err != nil {
				return err
			}
		}
		switch {
		case w.used <= w.sandbox.Limit:
			w.ceiling = w.sandbox.Limit
		case tooMuch == nil:
			w.ceiling = w.used + slack
		case w.used > w.ceiling:
			tooMuch()
		default:
			w.ceiling = min(w.ceiling, w.used+slack)
		}
		return nil
	}
	if !w.large && settle(quickCount) == nil {
		return nil
	}
	return w.sandbox.Frozen(func() error { return settle(math.MaxInt) })
}

func (w *Watch) measure(entries int) error {
	began, free, cpu := time.Now(), freeAround(w.sandbox.Upper), map[Tree]time.Duration{}
	var pids []int
	for _, tree := range w.sandbox.Trees() {
		cpu[tree], pids = tree.CPUTime(), append(pids, tree.PIDs()...)
	}
	c := count{left: entries, seen: map[uint64]bool{}}
	if err := errors.Join(c.folders(w.sandbox.Upper), c.deleted(pids)); err != nil {
		return err
	}
	w.used, w.taken, w.free, w.cpu, w.large = c.bytes, 0, free, cpu, entries-c.left > quickCount
	w.counted, w.took = time.Now(), time.Since(began)
	return nil
}

// Used returns what the files took at the last count.
func (w *Watch) Used() int64 {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.used
}

// TakeStopped reports whether anything was stopped since it was last called.
func (w *Watch) TakeStopped() (stopped bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	stopped, w.stopped = w.stopped, false
	return stopped
}
