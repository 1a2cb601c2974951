package process

import (
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/hutch/hutch/internal/textfile"
)

// A capture keeps the start and the end of a stream, limit bytes in all.
type capture struct {
	limit int
	total int64
	// Once buffer is full its second half is a ring, and oldest is where in the ring that starts.
	buffer []byte
	oldest int
}

// Text is a stream as a Result gives it.
type Text struct {
	// Valid is UTF-8.
	Valid string
	// Exact is nil when Valid is exact.
	Exact     []byte
	Total     int64
	Truncated bool
}

func (c *capture) write(data []byte) {
	c.total += int64(len(data))
	taken := min(c.limit-len(c.buffer), len(data))
	if needed := len(c.buffer) + taken; needed > cap(c.buffer) {
		// append grows a large slice by a quarter, and so would leave four times its size to the collector.
		c.buffer = append(make([]byte, 0, min(8*needed, c.limit)), c.buffer...)
	}
	if c.buffer, data = append(c.buffer, data[:taken]...), data[taken:]; len(data) == 0 {
		return
	}
	ring := c.buffer[c.limit/2:]
	for data = data[max(len(data)-len(ring), 0):]; len(data) > 0; {
		copied := copy(ring[c.oldest:], data)
		c.oldest, data = (c.oldest+copied)%len(ring), data[copied:]
	}
}

// take empties the capture. It makes no copy of valid text.
func (c *capture) take() Text {
	k, text := Text{Total: c.total, Truncated: c.total > int64(c.limit)}, c.buffer
	if k.Truncated {
		head, tail := text[:c.limit/2], text[c.limit/2:]
		slices.Reverse(tail[:c.oldest])
		slices.Reverse(tail[c.oldest:])
		slices.Reverse(tail)
		// The cut must not make text that was valid look as if it were not.
		for skipped := 0; skipped < utf8.UTFMax-1 && len(tail) > 0 && !utf8.RuneStart(tail[0]); skipped++ {
			tail = tail[1:]
		}
		head, _ = textfile.CutPartialRune(head)
		text = append(head, tail...)
	}
	*c = capture{limit: c.limit}
	if k.Valid = unsafe.String(unsafe.SliceData(text), len(text)); !utf8.Valid(text) {
		k.Valid, k.Exact = strings.ToValidUTF8(k.Valid, "\uFFFD"), text
	}
	return k
}
