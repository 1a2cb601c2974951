package judge

import (
	"bytes"
	"strings"
)

// A comparison matches a stream with an expected text as the stream comes, so that no cap on output affects it.
type comparison struct {
	// Most output is the text itself, byte for byte. While it is, same counts it, and spacing is not looked at.
	text     string
	same     int
	diverged bool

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
	return &comparison{text: expected, spacing: spacing{mode: mode}, line: 1}
}

// diverge starts again from the first byte, by the mode's rules.
func (c *comparison) diverge() {
	whole := spacing{mode: c.spacing.mode, most: len(c.text) + 1}
	c.expected = make([]byte, 0, len(c.text))
	for i := range len(c.text) {
		c.expected = append(c.expected, whole.next(c.text[i])...)
	}
	c.diverged, c.spacing.most = true, len(c.expected)+1
	_, _ = c.Write([]byte(c.text[:c.same]))
}

func (c *comparison) Write(data []byte) (int, error) {
	if !c.diverged {
		if end := c.same + len(data); end <= len(c.text) && c.text[c.same:end] == string(data) {
			c.same = end
			return len(data), nil
		}
		c.diverge()
	}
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

func (c *comparison) matches() bool {
	if !c.diverged && c.same < len(c.text) {
		c.diverge()
	}
	return !c.wrong && len(c.expected) == 0
}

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
