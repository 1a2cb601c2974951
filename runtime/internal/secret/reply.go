package secret

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// pause is how long a server must be silent before the end of an unfinished line is passed on.
	pause = 100 * time.Millisecond
	// heldUnit rounds what is held back, which would otherwise tell a value's length.
	heldUnit = 64
	// A body comes in TLS records of 16 KiB. Up to batchSize of it is gathered, for batchTime at most, to save system calls.
	batchSize = 128 << 10
	batchTime = time.Millisecond
)

// A Reply is a ResponseWriter that puts the placeholders back, in headers and body.
//
// A value may lie across two writes, so the end of each is held back. How much must not depend on the value: a program
// that has the server echo guesses would see which ones are held, and learn the value byte by byte. So it is all that
// follows the last line break, up to a fixed length, and only a pause of the server lets more go.
type Reply struct {
	http.ResponseWriter
	forms []form
	reach int

	mutex sync.Mutex
	held  []byte
	// covered counts the bytes at the start of held that a placeholder stands for already.
	covered int
	// waiting runs for batchTime after a write, and then, if idle is set, for the pause.
	waiting *time.Timer
	idle    bool
	failure error
}

// Reply wraps the writer of the exchange's reply, whose body must be neither encoded nor of a declared length.
func (e *Exchange) Reply(w http.ResponseWriter) *Reply {
	r := &Reply{ResponseWriter: w, forms: e.forms()}
	if len(r.forms) > 0 {
		r.reach = (len(r.forms[0].text)/heldUnit + 1) * heldUnit
	}
	return r
}

// HideHeader also drops a header that has a value in its name, or in another letter case.
func (r *Reply) HideHeader(header http.Header) {
	for name, values := range header {
		for i, value := range values {
			values[i] = concealed(r.forms, value)
		}
		lower := bytes.ToLower([]byte(name + "\n" + strings.Join(values, "\n")))
		if slices.ContainsFunc(r.forms, func(f form) bool {
			return !f.whole && len(f.text) >= shortestHidden && bytes.Contains(lower, bytes.ToLower(f.text))
		}) {
			delete(header, name)
		}
	}
}

// WriteHeader also serves the replies that come before the final one.
func (r *Reply) WriteHeader(status int) {
	r.HideHeader(r.Header())
	r.ResponseWriter.WriteHeader(status)
}

func (r *Reply) Write(piece []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.held = append(r.held, piece...); len(r.held) >= batchSize {
		r.releaseLines()
		r.stopWaiting()
	}
	r.flushSoon()
	return len(piece), r.failure
}

// Flush passes on, within batchTime, all but what is held back.
func (r *Reply) Flush() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.flushSoon()
}

func (r *Reply) flushSoon() {
	if r.waiting != nil && !r.idle {
		return
	}
	r.idle = false
	r.after(batchTime, func() {
		r.releaseLines()
		r.flush()
		// This starts after the flush, or a program could make a pause by reading slowly.
		r.idle = true
		r.after(pause, func() {
			r.release(begunAt(r.forms, r.held))
			r.flush()
		})
	})
}

func (r *Reply) flush() { _ = http.NewResponseController(r.ResponseWriter).Flush() } // The next write fails too.

// after calls do with the mutex held, unless another wait has taken this one's place.
func (r *Reply) after(delay time.Duration, do func()) {
	r.stopWaiting()
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if r.waiting == timer {
			do()
		}
	})
	r.waiting = timer
}

func (r *Reply) releaseLines() {
	limit := max(len(r.held)-r.reach, 0)
	r.release(limit + bytes.LastIndexAny(r.held[limit:], "\r\n") + 1)
}

func (r *Reply) release(limit int) {
	r.covered = hide(r.forms, r.held, limit, r.covered, func(piece []byte) {
		if r.failure == nil && len(piece) > 0 {
			_, r.failure = r.ResponseWriter.Write(piece)
		}
	})
	r.held = append(r.held[:0], r.held[limit:]...)
}

// Unwrap lets a WebSocket take the connection over.
func (r *Reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// Finish ends a reply that is whole, and its trailers.
func (r *Reply) Finish() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.stopWaiting()
	r.release(len(r.held))
	r.HideHeader(r.Header())
}

// Close must come before the handler returns. Without Finish it drops the last of a reply, which may be a value's start.
func (r *Reply) Close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.waiting != nil {
		r.stopWaiting()
		r.releaseLines()
		r.flush()
	}
}

func (r *Reply) stopWaiting() {
	if r.waiting != nil {
		r.waiting.Stop()
		r.waiting = nil
	}
}
