package changes

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
)

const (
	// slotSize is below the size of a settled file's record, so no two of those start in one slot.
	slotSize = 64
	// shareSize is how many bytes of records a goroutine takes on at a time.
	shareSize     = 16 << 10
	maxConfirmers = 8
)

// confirmed is true, by slot, for the settled files of a snapshot that are still the same.
type confirmed []bool

// confirm looks at the files of previous on several processors, since their stats are most of a scan. What it cannot
// confirm, for whatever reason, the scan looks at itself.
func (o *Overlay) confirm(ctx context.Context, previous *Snapshot, scope *Scope) confirmed {
	count := min(runtime.GOMAXPROCS(0), maxConfirmers, int(previous.size/shareSize))
	if count == 0 {
		return nil
	}
	var (
		found      = make(confirmed, previous.size/slotSize+1)
		taken      atomic.Int64
		confirmers sync.WaitGroup
	)
	for range count {
		c := confirmer{ctx: ctx, upper: int(o.Upper.Fd()), scope: scope, known: previous.cursor(), found: found, taken: &taken, share: -1, dir: -1}
		confirmers.Go(func() {
			defer c.close()
			c.folder(nil, 0, scope.holdsRoot())
		})
	}
	confirmers.Wait()
	return found
}

// holds reports whether the record at which a cursor stands is confirmed.
func (c confirmed) holds(at *cursor) bool {
	return c != nil && at.current.isSettled() && c[at.offset/slotSize]
}

// A confirmer reads all records, and looks at the files in the shares that it has taken.
type confirmer struct {
	ctx   context.Context
	upper int
	scope *Scope
	known *cursor
	found confirmed
	// taken counts the shares that have a confirmer, and share is this one's latest.
	taken *atomic.Int64
	share int64
	// dir is the folder at dirPath, or -1.
	dir     int
	dirPath string
}

func (c *confirmer) folder(path []byte, depth int, inside bool) {
	for r := c.known.peek(depth); r != nil; r = c.known.peek(depth) {
		// A folder is opened by its whole path, which would be slow for deep ones.
		if r.isDir() && depth < heldLevels && c.ctx.Err() == nil {
			child := append(append(path, '/'), r.name()...)
			c.known.advance()
			if inside, visit := c.scope.enter(child, inside); visit {
				c.folder(child, depth+1, inside)
			}
			continue
		}
		if inside && r.isSettled() && c.isMine() {
			var stat unix.Stat_t
			err, before := unix.Fstatat(c.open(path), string(r.name()), &stat, unix.AT_SYMLINK_NOFOLLOW), r.entry()
			c.found[c.known.offset/slotSize] = err == nil && before.stillHolds(&stat)
		}
		c.known.advance()
	}
}

// open returns -1 for a folder that is gone.
func (c *confirmer) open(path []byte) int {
	if c.dir < 0 || c.dirPath != string(path) {
		c.close()
		c.dirPath = string(path)
		if dir, err := dirfd.Open(c.upper, c.dirPath, unix.O_PATH|unix.O_DIRECTORY); err == nil {
			c.dir = dir
		}
	}
	return c.dir
}

func (c *confirmer) close() {
	if c.dir >= 0 {
		_ = unix.Close(c.dir)
	}
	c.dir = -1
}

// isMine takes the next share that is free once the last one is done.
func (c *confirmer) isMine() bool {
	at := c.known.offset / shareSize
	for c.share < at {
		c.share = c.taken.Add(1) - 1
	}
	return c.share == at
}
