package interpreter

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/hutch/hutch/internal/textfile"
	"github.com/hutch/hutch/runtime/job"
)

const (
	// lineWait is how long part of a line waits for the rest, since print writes its text and the line's end apart.
	lineWait = 200 * time.Millisecond
	// longestPart is how much of a line waits at most.
	longestPart = 64 << 10
	// flushWait lets all events of a quick cell go out in one write.
	flushWait = 20 * time.Millisecond
	keepAlive = 5 * time.Second
)

// events writes a cell's response. If a write fails, the request's context ends.
type events struct {
	mutex sync.Mutex
	// w is nil after the end.
	w http.ResponseWriter
	// held is the text of the stream that was last written, which is not sent yet.
	held     []byte
	heldFrom string
	// partial has, for each stream, the start of a character whose end has not come.
	partial map[string][]byte
	timer   *time.Timer
	// flush is nil unless there are events to flush.
	flush *time.Timer
}

func newEvents(w http.ResponseWriter) *events {
	w.Header().Set("Content-Type", "application/x-ndjson")
	e := &events{w: w, partial: map[string][]byte{}}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.timer = time.AfterFunc(keepAlive, func() {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		if len(e.held) == 0 {
			e.write(map[string]string{"type": "keepalive"})
		}
		e.release()
	})
	return e
}

func (e *events) write(event any) {
	if e.w == nil {
		return
	}
	_ = json.NewEncoder(e.w).Encode(event)
	if e.timer.Reset(keepAlive); e.flush == nil {
		e.flush = time.AfterFunc(flushWait, func() {
			e.mutex.Lock()
			defer e.mutex.Unlock()
			if e.flush = nil; e.w != nil {
				_ = http.NewResponseController(e.w).Flush()
			}
		})
	}
}

func (e *events) release() {
	if len(e.held) > 0 {
		e.write(map[string]any{"type": e.heldFrom, "text": string(e.held), "timestamp": time.Now().UnixNano()})
		e.held = e.held[:0]
	}
}

// send writes an event, after the text that came before it.
func (e *events) send(event any) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.release()
	for name, start := range e.partial {
		e.held, e.heldFrom = start, name
		e.release()
	}
	clear(e.partial)
	e.write(event)
}

// ownForms are those that only E2B has. The driver hutch_e2b.py sends them inside the form json.
type ownForms struct {
	Chart json.RawMessage `json:"chart,omitempty"`
	Data  json.RawMessage `json:"data,omitempty"`
}

// display takes the quotes off a string's text, as E2B does.
func (e *events) display(d job.Display) {
	if last := len(d.Text) - 1; last > 0 && d.Text[0] == d.Text[last] && (d.Text[0] == '\'' || d.Text[0] == '"') {
		d.Text = d.Text[1:last]
	}
	var wrapped struct {
		Forms *ownForms `json:"hutch.e2b"`
	}
	if json.Unmarshal(d.JSON, &wrapped) == nil && wrapped.Forms != nil {
		d.JSON = nil
	}
	e.send(struct {
		Type string `json:"type"`
		Text string `json:"text"`
		job.Display
		*ownForms
	}{"result", d.Text, d, wrapped.Forms})
}

func (e *events) end() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.w = nil
	if e.timer.Stop(); e.flush != nil {
		e.flush.Stop()
	}
}

func (e *events) stream(name string) io.Writer { return textStream{e, name} }

type textStream struct {
	*events
	name string
}

func (s textStream) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.heldFrom != s.name {
		s.release()
	}
	whole, partial := textfile.CutPartialRune(append(s.partial[s.name], data...))
	if len(s.held) == 0 {
		s.timer.Reset(lineWait)
	}
	s.held, s.heldFrom, s.partial[s.name] = append(s.held, whole...), s.name, partial
	if len(s.held) >= longestPart || bytes.HasSuffix(whole, []byte("\n")) {
		s.release()
	}
	return len(data), nil
}
