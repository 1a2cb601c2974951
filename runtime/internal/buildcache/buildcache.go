// Package buildcache keeps what compilers wrote, so that the same source is not compiled again. It is held in the
// host's memory and given out only to be copied, so no sandbox can alter it. It knows nothing of jobs or languages.
package buildcache

import (
	"context"
	"slices"
	"sync"
)

// mostWaits allows for a builder that was cancelled. After more builds that were not kept, as when the compiler times
// out, those who waited build side by side.
const mostWaits = 2

// Cache holds builds up to a size, and forgets the least recently used. It is safe for concurrent use. A nil Cache
// holds nothing.
type Cache struct {
	capacity int64

	mutex sync.Mutex
	// entries has the least recently used first.
	entries []entry
	size    int64
	// building has a channel for each build under way, which is closed at its end.
	building map[Key]chan struct{}
}

type entry struct {
	key   Key
	files []File
	size  int64
}

// New returns a Cache of capacity bytes.
func New(capacity int64) *Cache { return &Cache{capacity: capacity, building: map[Key]chan struct{}{}} }

// Get returns the files of an earlier build, which the caller must not change. If there is none, it calls build and
// returns nil, and others who want that key wait meanwhile. What build returns is kept, unless it is nil. build is
// told how many bytes that may have.
func (c *Cache) Get(ctx context.Context, key Key, build func(room int64) []File) ([]File, error) {
	if c == nil {
		build(0)
		return nil, nil
	}
	for waits := 0; ; waits++ {
		files, underWay := c.claim(key)
		switch {
		case files != nil:
			return files, nil
		case underWay == nil:
			// A quarter, so that one build cannot push out all the others.
			c.finish(key, build(c.capacity/4))
			return nil, nil
		case waits == mostWaits:
			build(0)
			return nil, nil
		}
		select {
		case <-underWay:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// claim returns neither files nor a build to wait for if it is the caller's turn to build.
func (c *Cache) claim(key Key) (files []File, underWay <-chan struct{}) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if at := slices.IndexFunc(c.entries, func(e entry) bool { return e.key == key }); at >= 0 {
		found := c.entries[at]
		c.entries = append(slices.Delete(c.entries, at, at+1), found)
		return found.files, nil
	}
	if underWay = c.building[key]; underWay == nil {
		c.building[key] = make(chan struct{})
	}
	return nil, underWay
}

func (c *Cache) finish(key Key, files []File) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	close(c.building[key])
	if delete(c.building, key); files == nil {
		return
	}
	added := entry{key: key, files: files, size: overhead}
	for _, file := range files {
		added.size += overhead + int64(len(file.Content))
	}
	c.entries, c.size = append(c.entries, added), c.size+added.size
	for c.size > c.capacity {
		c.size -= c.entries[0].size
		c.entries = slices.Delete(c.entries, 0, 1)
	}
}
