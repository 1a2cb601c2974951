package jobs

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
)

const (
	// MaxWaiting is the length of the queue.
	MaxWaiting      = 1024
	maxWaitingBytes = 512 << 20
	// A client with less than this part of either may take the queue to twice its size, so that one cannot shut out all.
	smallShare = 16
)

type clientKey struct{}

// ByClient marks each request with its client: an address, and the protocol that it speaks.
func ByClient(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address, _, _ := net.SplitHostPort(r.RemoteAddr) // A Unix socket's clients have none.
		protocol, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), clientKey{}, address+" "+protocol)))
	})
}

// A queue gives workers to its clients in turn, and to each client's jobs in the order they came.
type queue struct {
	mutex          sync.Mutex
	idle, running  int
	waiting, bytes int
	// turns has the line of each client that waits, the next first.
	turns list.List
	lines map[string]*line
}

type line struct {
	client string
	places list.List
	bytes  int
	turn   *list.Element
}

type place struct {
	// ready is closed once it has a worker. Until then it is in a line.
	ready chan struct{}
	bytes int
	line  *line
	at    *list.Element
}

func newQueue(workers int) *queue { return &queue{idle: workers, lines: map[string]*line{}} }

// join returns nil if there is no room.
func (q *queue) join(client string, bytes int) *place {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	own := q.lines[client]
	if own == nil {
		own = &line{client: client}
	}
	stretch := 1
	if own.places.Len() < MaxWaiting/smallShare && own.bytes < maxWaitingBytes/smallShare {
		stretch = 2
	}
	if q.waiting >= stretch*MaxWaiting || q.bytes >= stretch*maxWaitingBytes {
		return nil
	}
	if own.turn == nil {
		own.turn, q.lines[client] = q.turns.PushBack(own), own
	}
	p := &place{ready: make(chan struct{}), bytes: bytes, line: own}
	p.at = own.places.PushBack(p)
	own.bytes, q.bytes, q.waiting = own.bytes+bytes, q.bytes+bytes, q.waiting+1
	q.serve()
	return p
}

// leave gives up a place, or the worker that it has got.
func (q *queue) leave(p *place) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if p.line != nil {
		q.remove(p)
		return
	}
	q.idle, q.running = q.idle+1, q.running-1
	q.serve()
}

func (q *queue) serve() {
	for q.idle > 0 && q.waiting > 0 {
		turn := q.turns.Front()
		q.turns.MoveToBack(turn)
		next := turn.Value.(*line).places.Front().Value.(*place)
		q.remove(next)
		q.idle, q.running = q.idle-1, q.running+1
		close(next.ready)
	}
}

func (q *queue) remove(p *place) {
	own := p.line
	own.places.Remove(p.at)
	p.line, own.bytes, q.bytes, q.waiting = nil, own.bytes-p.bytes, q.bytes-p.bytes, q.waiting-1
	if own.places.Len() == 0 {
		q.turns.Remove(own.turn)
		delete(q.lines, own.client)
	}
}

func (q *queue) count() (waiting, running int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.waiting, q.running
}
