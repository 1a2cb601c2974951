package httpserver

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// A response gives each read of its request, and each write, a time to make progress in. So a stream may last for ever,
// and a client that stalls holds nothing for long.
type response struct {
	http.ResponseWriter
	controller *http.ResponseController
	request    context.Context
	patience   time.Duration
	status     int

	// mutex keeps a read that outlasts the handler from touching the connection's next request.
	mutex    sync.Mutex
	finished bool
}

func limitStalls(w http.ResponseWriter, r *http.Request, patience time.Duration) *response {
	limited := &response{ResponseWriter: w, controller: http.NewResponseController(w), request: r.Context(), patience: patience}
	if r.ContentLength != 0 {
		// This one also covers a body that no handler reads, and that net/http then skips.
		limited.readBy(time.Now().Add(patience))
		r.Body = &body{ReadCloser: r.Body, response: limited}
	}
	return limited
}

func (w *response) readBy(deadline time.Time) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if !w.finished {
		_ = w.controller.SetReadDeadline(deadline) // It fails only once the connection has.
	}
}

func (w *response) writing() (done func()) {
	_ = w.controller.SetWriteDeadline(time.Now().Add(w.patience))
	return func() { _ = w.controller.SetWriteDeadline(time.Time{}) }
}

// finish leaves a deadline for what is still buffered.
func (w *response) finish() {
	w.writing()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.finished = true
}

func (w *response) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(data []byte) (int, error) {
	defer w.writing()()
	return w.ResponseWriter.Write(data)
}

func (w *response) Flush() {
	defer w.writing()()
	_ = w.controller.Flush() // The next write fails too, and the request's context ends.
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

type body struct {
	io.ReadCloser
	response *response
	ended    bool
}

func (b *body) Read(buffer []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	b.response.readBy(time.Now().Add(b.response.patience))
	size, err := b.ReadCloser.Read(buffer)
	// From the end of the body, net/http reads on to notice a client that leaves, and would take a deadline for that.
	if b.ended = err == io.EOF; b.ended {
		b.response.readBy(time.Time{})
	}
	return size, err
}
