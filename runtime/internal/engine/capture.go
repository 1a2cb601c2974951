package engine

import (
	"strings"
	"unicode/utf8"
)

// A capture keeps the start and the end of a stream, limit bytes in all.
type capture struct {
	limit int
	total int64
	head  []byte
	// tail is a ring once it is full, and oldest is where that starts.
	tail   []byte
	oldest int
}

// kept is a stream as a Result gives it.
type kept struct {
	text string
	// exact is nil when text is exact.
	exact     []byte
	total     int64
	truncated bool
}

func (c *capture) write(data []byte) {
	c.total += int64(len(data))
	tailSize := c.limit - c.limit/2
	data = fill(&c.head, c.limit/2, data)
	data = fill(&c.tail, tailSize, data)
	for data = data[max(len(data)-tailSize, 0):]; len(data) > 0; {
		copied := copy(c.tail[c.oldest:], data)
		c.oldest, data = (c.oldest+copied)%tailSize, data[copied:]
	}
}

// fill appends to buffer up to size, and returns the rest of data.
func fill(buffer *[]byte, size int, data []byte) []byte {
	taken := min(size-len(*buffer), len(data))
	if needed := len(*buffer) + taken; needed > cap(*buffer) {
		// append grows a large slice by a quarter, and so would leave four times its size to the collector.
		*buffer = append(make([]byte, 0, min(4*needed, size)), *buffer...)
	}
	*buffer = append(*buffer, data[:taken]...)
	return data[taken:]
}

// take empties the capture.
func (c *capture) take() kept {
	k := kept{total: c.total, truncated: c.total > int64(c.limit)}
	var joined strings.Builder
	joined.Grow(len(c.head) + len(c.tail))
	skipped := 0
	if k.truncated {
		// The cut must not make text that was valid look as if it were not.
		c.head = withoutPartialRune(c.head)
		for skipped < min(utf8.UTFMax-1, len(c.tail)) && !utf8.RuneStart(c.tail[(c.oldest+skipped)%len(c.tail)]) {
			skipped++
		}
	}
	older, newer := c.tail[c.oldest:], c.tail[:c.oldest]
	joined.Write(c.head)
	joined.Write(older[min(skipped, len(older)):])
	joined.Write(newer[max(skipped-len(older), 0):])
	*c = capture{limit: c.limit}
	if k.text = joined.String(); !utf8.ValidString(k.text) {
		k.text, k.exact = strings.ToValidUTF8(k.text, "\uFFFD"), []byte(k.text)
	}
	return k
}

func withoutPartialRune(text []byte) []byte {
	for start := len(text) - 1; start >= max(len(text)-utf8.UTFMax+1, 0); start-- {
		if utf8.RuneStart(text[start]) {
			if !utf8.FullRune(text[start:]) {
				return text[:start]
			}
			break
		}
	}
	return text
}
