package process

import (
	"math"
	"sync"
	"time"

	"github.com/hutch/hutch/runtime/internal/diskwatch"
	"github.com/hutch/hutch/runtime/internal/verdict"
)

// CPUTime is what the tree has used so far.
func (p *Process) CPUTime() time.Duration { return p.place.Group.Usage().CPU }

// StopForDisk kills the tree, whose Snapshot then gives the cause.
func (p *Process) StopForDisk(cause diskwatch.Cause) {
	p.diskStop.Store(int32(cause))
	_ = p.Kill() // Its owner kills again, and reports a failure.
}

func (p *Process) diskSnapshot(seenFull bool) verdict.Disk {
	cause := diskwatch.Cause(p.diskStop.Load())
	return verdict.Disk{Room: math.MaxInt64, SeenFull: seenFull, PastLimit: cause == diskwatch.PastLimit, HostFull: cause == diskwatch.HostFull}
}

// A quotaWatch notices a quota that fills and is emptied again. It looks the more often, the less room is left.
type quotaWatch struct {
	room func() int64
	// least is the room that counts as none.
	least int64

	mutex         sync.Mutex
	timer         *time.Timer
	full, stopped bool
}

// watchQuota looks for the first time once a disk with so much room could be full.
func watchQuota(room func() int64, size int64) *quotaWatch {
	w := &quotaWatch{room: room, least: max(256<<10, size/128)}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.timer = time.AfterFunc(timeToFill(size/4), w.look)
	return w
}

func timeToFill(room int64) time.Duration {
	return min(max(diskwatch.TimeToFill(room), time.Millisecond), CheckInterval)
}

func (w *quotaWatch) look() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.stopped {
		return
	}
	room := w.room()
	if w.full = room < w.least; !w.full {
		w.timer.Reset(timeToFill(room))
	}
}

// stop reports whether the disk was ever seen full.
func (w *quotaWatch) stop() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.stopped = true
	w.timer.Stop()
	return w.full
}
