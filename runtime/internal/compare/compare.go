// Package compare finds the first place at which an output is not the expected one. It reads both as streams, in a
// fixed amount of memory.
package compare

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

const (
	defaultTolerance = 1e-6
	// longestWord is the most of a word that is kept. A longer one is no number.
	longestWord = 4 << 10
	// shownBefore and shownAfter bound what a Difference holds around the first byte that differs.
	shownBefore, shownAfter = 24, 40
)

// Rule says which differences do not count.
type Rule struct {
	// Mode is "exact", "trim", "tokens" or "float".
	Mode string
	// Tolerance is nil for the default.
	Tolerance *float64
}

// Streams returns nil if the two match. It may leave some of each unread.
func Streams(rule Rule, output, expected io.Reader) (*job.Difference, error) {
	c := comparison{Rule: rule, got: newCursor(output), want: newCursor(expected)}
	defer c.got.free()
	defer c.want.free()
	difference := c.run()
	return difference, cmp.Or(c.got.failure(), c.want.failure())
}

type comparison struct {
	Rule
	got, want *cursor
	// word is what both have had since their last white space, or its end if it is longer than longestWord.
	word []byte
	// gotText and wantText are kept for their memory.
	gotText, wantText []byte
}

// run passes over what is the same byte for byte, which is nearly all, and applies the mode only where that ends.
func (c *comparison) run() *job.Difference {
	for {
		if c.skipCommon(); c.got.peek() == end && c.want.peek() == end {
			return nil
		}
		var difference *job.Difference
		if c.Mode == "tokens" || c.Mode == "float" {
			difference = c.reconcileWords()
		} else {
			difference = c.reconcileLines()
		}
		if difference != nil {
			return difference
		}
		c.word = c.word[:0]
	}
}

func (c *comparison) skipCommon() {
	for {
		got, want := c.got.window(), c.want.window()
		same := got[:commonPrefix(got, want)]
		if len(same) == 0 {
			return
		}
		start := len(same)
		for start > 0 && len(same)-start <= longestWord && !isSpace(int(same[start-1])) {
			start--
		}
		if start > 0 {
			c.word = c.word[:0]
		}
		if c.word = append(c.word, same[start:]...); len(c.word) > longestWord+1 {
			c.word = append(c.word[:0], c.word[len(c.word)-longestWord-1:]...)
		}
		c.got.advance(len(same))
		c.want.advance(len(same))
	}
}

func commonPrefix(a, b []byte) (length int) {
	const block = 256
	most := min(len(a), len(b))
	for length+block <= most && bytes.Equal(a[length:length+block], b[length:length+block]) {
		length += block
	}
	for length < most && a[length] == b[length] {
		length++
	}
	return length
}

// reconcileLines passes over white space that ends a line, or that ends both streams.
func (c *comparison) reconcileLines() *job.Difference {
	line, column := c.got.line, c.got.column
	c.gotText, c.wantText = c.gotText[:0], c.wantText[:0]
	if c.Mode == "trim" {
		c.gotText, c.wantText = c.got.take(c.gotText, shownAfter, isBlank), c.want.take(c.wantText, shownAfter, isBlank)
		if c.got.peek() == '\n' && c.want.peek() == '\n' {
			return nil
		}
	}
	got, want := c.got.preview(c.gotText), c.want.preview(c.wantText)
	if c.Mode == "trim" {
		c.got.take(nil, 0, isSpace)
		c.want.take(nil, 0, isSpace)
		if c.got.peek() == end && c.want.peek() == end {
			return nil
		}
	}
	return c.differenceAt(line, column, got, want)
}

// reconcileWords passes over white space between words, or over two numbers that are near enough.
func (c *comparison) reconcileWords() *job.Difference {
	got, want := c.got.peek(), c.want.peek()
	if len(c.word) == 0 && (isSpace(got) || isSpace(want)) || !inWord(got) && !inWord(want) {
		c.got.take(nil, 0, isSpace)
		c.want.take(nil, 0, isSpace)
		return nil
	}
	line, column := c.got.line, c.got.column
	c.gotText = c.got.take(append(c.gotText[:0], c.word...), longestWord+shownAfter, inWord)
	c.wantText = c.want.take(append(c.wantText[:0], c.word...), longestWord+shownAfter, inWord)
	if c.Mode == "float" && c.near(c.gotText, c.wantText) {
		return nil
	}
	return c.differenceAt(line, column, c.gotText[len(c.word):], c.wantText[len(c.word):])
}

// differenceAt is given the first byte that differs, and goes back to the start of its word.
func (c *comparison) differenceAt(line, column int64, got, want []byte) *job.Difference {
	before := c.word[max(len(c.word)-shownBefore, 0):]
	shown := func(rest []byte) string {
		return strings.ToValidUTF8(string(before)+string(rest[:min(len(rest), shownAfter)]), "\uFFFD")
	}
	return &job.Difference{Line: line, Column: column - int64(len(before)), Expected: shown(want), Actual: shown(got)}
}

func (r Rule) near(gotText, wantText []byte) bool {
	// In binary, 0.500001 is a little more than 1e-6 from 0.5.
	const rounding = 1 + 1e-6
	tolerance := defaultTolerance
	if r.Tolerance != nil {
		tolerance = *r.Tolerance
	}
	got, want := number(gotText), number(wantText)
	return math.Abs(got-want) <= tolerance*rounding*max(math.Abs(want), 1)
}

// number returns NaN, which is near to nothing, for all but a finite number in decimal.
func number(word []byte) float64 {
	for _, b := range word {
		if (b < '0' || b > '9') && b != '.' && b != '-' && b != '+' && b != 'e' && b != 'E' {
			return math.NaN()
		}
	}
	value, err := strconv.ParseFloat(string(word), 64)
	if err != nil || len(word) > longestWord {
		return math.NaN()
	}
	return value
}
