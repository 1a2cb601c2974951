// Package quota keeps the clients of one sandbox from taking the whole server.
package quota

import (
	"io"
	"sync"
)

// MaxRequests is how many requests to one sandbox's ports, and again to its services, may be under way.
const MaxRequests = 256

// Counter counts something for each sandbox. The zero value is ready to use, and it is safe for concurrent use.
type Counter struct {
	mutex  sync.Mutex
	counts map[string]int64
}

// Add returns the new count.
func (c *Counter) Add(id string, change int64) int64 {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.counts == nil {
		c.counts = map[string]int64{}
	}
	if c.counts[id] += change; c.counts[id] == 0 {
		delete(c.counts, id)
	}
	return c.counts[id]
}

// Body counts what is read of a request's body, which its handler then holds, until release is called. Past most, a read fails with full.
func (c *Counter) Body(id string, body io.ReadCloser, most int64, full error) (counted io.ReadCloser, release func()) {
	b := &countedBody{ReadCloser: body, add: func(size int64) bool { return c.Add(id, size) <= most }, full: full}
	return b, func() {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.add(-b.size)
		b.released = true
	}
}

type countedBody struct {
	io.ReadCloser
	add  func(size int64) (fits bool)
	full error

	mutex    sync.Mutex
	size     int64
	released bool
}

func (b *countedBody) Read(buffer []byte) (int, error) {
	size, err := b.ReadCloser.Read(buffer)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.released || size == 0 {
		return size, err
	}
	if b.size += int64(size); !b.add(int64(size)) {
		return 0, b.full
	}
	return size, err
}
