package process

import (
	"sync"
	"time"
)

// fastestWrite is how many bytes a program is taken to write in a millisecond at most.
const fastestWrite = 2 << 20

// A diskWatch notices a disk that fills and is emptied again. It looks the more often, the less room is left.
type diskWatch struct {
	room func() int64
	// least is the room that counts as none.
	least int64

	mutex         sync.Mutex
	timer         *time.Timer
	full, stopped bool
}

// watchDisk looks for the first time once a disk with so much room could be full.
func watchDisk(room func() int64, size int64) *diskWatch {
	w := &diskWatch{room: room, least: max(256<<10, size/128)}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.timer = time.AfterFunc(timeToFill(size/4), w.look)
	return w
}

func timeToFill(room int64) time.Duration {
	return time.Duration(min(max(room/fastestWrite, 1), CheckInterval.Milliseconds())) * time.Millisecond
}

func (w *diskWatch) look() {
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
func (w *diskWatch) stop() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.stopped = true
	w.timer.Stop()
	return w.full
}
