package compare

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

// end is what peek gives when nothing is left.
const end = -1

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func isBlank(b int) bool { return b == ' ' || b == '\t' || b == '\r' || b == '\v' || b == '\f' }
func isSpace(b int) bool { return b == '\n' || isBlank(b) }
func inWord(b int) bool  { return b != end && !isSpace(b) }

// A cursor is a place in a stream.
type cursor struct {
	from         io.Reader
	err          error
	buffer       *[64 << 10]byte
	unread       []byte
	line, column int64
}

func newCursor(from io.Reader) *cursor {
	return &cursor{from: from, buffer: buffers.Get().(*[64 << 10]byte), line: 1, column: 1}
}

func (c *cursor) free() { buffers.Put(c.buffer) }

func (c *cursor) failure() error {
	if errors.Is(c.err, io.EOF) {
		return nil
	}
	return c.err
}

// window returns the next bytes, which are none only at the end.
func (c *cursor) window() []byte {
	for len(c.unread) == 0 && c.err == nil {
		var size int
		size, c.err = c.from.Read(c.buffer[:])
		c.unread = c.buffer[:size]
	}
	return c.unread
}

func (c *cursor) peek() int {
	if len(c.window()) == 0 {
		return end
	}
	return int(c.unread[0])
}

func (c *cursor) advance(size int) {
	passed := c.unread[:size]
	if c.column += int64(size); bytes.IndexByte(passed, '\n') >= 0 {
		c.line, c.column = c.line+int64(bytes.Count(passed, []byte("\n"))), int64(size-bytes.LastIndexByte(passed, '\n'))
	}
	c.unread = c.unread[size:]
}

// take passes over all bytes of a kind, and appends them to text until that has the most.
func (c *cursor) take(text []byte, most int, isKind func(int) bool) []byte {
	for isKind(c.peek()) {
		size := 1
		for size < len(c.unread) && isKind(int(c.unread[size])) {
			size++
		}
		text = append(text, c.unread[:min(size, max(most-len(text), 0))]...)
		c.advance(size)
	}
	return text
}

// preview appends the start of the rest of the line, or the line break if that comes first. It does not advance.
func (c *cursor) preview(text []byte) []byte {
	if c.peek() == '\n' {
		return append(text, '\n')
	}
	for len(c.unread) < shownAfter && c.err == nil {
		kept := copy(c.buffer[:], c.unread)
		size, err := c.from.Read(c.buffer[kept:])
		c.unread, c.err = c.buffer[:kept+size], err
	}
	line, _, _ := bytes.Cut(c.unread[:min(len(c.unread), shownAfter)], []byte("\n"))
	return append(text, line...)
}
