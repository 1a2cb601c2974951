package judge

import (
	"bytes"
	"strings"
)

// A comparison matches a stream with an expected text as the stream comes, so that no cap on output affects it.
type comparison struct {
	spacing  spacing
	expected []byte
	wrong    bool
	// line is the output's line that the first difference is on.
	line int
}

// spacing holds white space back until it knows whether anything follows, and passes on only what counts.
type spacing struct {
	// mode is "trim", "exact" or "tokens".
	mode string
	held []byte
	// most bounds held. No gap that long can match.
	most    int
	started bool
}

func newComparison(mode, expected string) *comparison {
	c := &comparison{line: 1}
	whole := spacing{mode: mode, most: len(expected) + 1}
	for i := range len(expected) {
		c.expected = append(c.expected, whole.next(expected[i])...)
	}
	c.spacing = spacing{mode: mode, most: len(c.expected) + 1}
	return c
}

func (c *comparison) Write(data []byte) (int, error) {
	for i := 0; i < len(data) && !c.wrong; i++ {
		var matched bool
		if c.expected, matched = bytes.CutPrefix(c.expected, c.spacing.next(data[i])); !matched {
			c.wrong = true
		} else if data[i] == '\n' {
			c.line++
		}
	}
	return len(data), nil
}

func (c *comparison) matches() bool { return !c.wrong && len(c.expected) == 0 }

// next returns what counts of the stream up to and including b. That holds until the next call.
func (s *spacing) next(b byte) []byte {
	const blanks = " \t\r\v\f"
	switch {
	case s.mode == "exact" || b > ' ' || b != '\n' && strings.IndexByte(blanks, b) < 0:
		counted := append(s.held, b)
		s.held, s.started = counted[:0], true
		return counted
	case s.mode == "tokens":
		if s.started {
			s.held = append(s.held[:0], ' ')
		}
		return nil
	case b == '\n':
		s.held = bytes.TrimRight(s.held, blanks)
	}
	if len(s.held) < s.most {
		s.held = append(s.held, b)
	}
	return nil
}
