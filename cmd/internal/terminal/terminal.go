// Package terminal keeps what a job printed from doing more to a terminal than drawing on it.
package terminal

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi/parser"
	"golang.org/x/term"
)

const (
	enquiry, bell, escape = 0x05, 0x07, 0x1b
	// longestSequence is room for a hyperlink.
	longestSequence = 4096
)

// Guard returns a writer to file. On a terminal it drops every control sequence but those that only draw, since others
// set the clipboard or have the terminal type an answer into the shell. Anything else gets the exact bytes.
func Guard(file *os.File) io.Writer {
	if !term.IsTerminal(int(file.Fd())) {
		return file
	}
	return &filter{to: file}
}

// A filter passes on only whole sequences and characters, so that two streams cannot make one between them.
type filter struct {
	to    io.Writer
	state parser.State
	// sequence is the one that is being read, and partial the start of a character.
	sequence, partial []byte
	out               []byte
	// mutex guards undo, which has the sequences that would put the terminal back as it was.
	mutex sync.Mutex
	undo  map[string]bool
}

func (f *filter) Write(data []byte) (int, error) {
	f.out = f.out[:0]
	text := append(f.partial, data...)
	for len(text) > 0 && utf8.FullRune(text) {
		r, size := utf8.DecodeRune(text)
		switch isC1 := 0x80 <= r && r < 0xa0 || size == 1 && 0x80 <= text[0] && text[0] < 0xa0; {
		case isC1, r == enquiry:
		case r < utf8.RuneSelf:
			f.advance(text[0])
		case f.state == parser.GroundState:
			f.out = append(f.out, text[:size]...)
		case len(f.sequence) <= longestSequence:
			f.sequence = append(f.sequence, text[:size]...)
		}
		text = text[size:]
	}
	f.partial = bytes.Clone(text)
	if _, err := f.to.Write(f.out); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (f *filter) advance(b byte) {
	if f.state == parser.GroundState && b != escape {
		f.out = append(f.out, b)
		return
	}
	next, _ := parser.Table.Transition(f.state, b)
	switch {
	case f.state == parser.OscStringState && (b == bell || b == escape):
		if isHarmlessCommand(string(f.sequence)) {
			f.out = append(append(f.out, f.sequence...), terminator(b)...)
		}
	case b == '\n': // A string that never ends must not swallow the rest of the output.
		f.out, next = append(f.out, b), parser.GroundState
	case next == parser.GroundState && draws(string(f.sequence)+string(rune(b))):
		f.out = append(append(f.out, f.sequence...), b)
		f.noteMode(string(f.sequence) + string(rune(b)))
	}
	if b == escape {
		f.sequence, next = f.sequence[:0], parser.EscapeState
	}
	if f.state = next; len(f.sequence) <= longestSequence {
		f.sequence = append(f.sequence, b)
	}
}

func terminator(b byte) string {
	if b == bell {
		return "\a"
	}
	return "\x1b\\"
}

// isHarmlessCommand allows titles and hyperlinks.
func isHarmlessCommand(sequence string) bool {
	number, text, _ := strings.Cut(strings.TrimPrefix(sequence, "\x1b]"), ";")
	return len(sequence) <= longestSequence && slices.Contains([]string{"0", "1", "2", "8"}, number) && text != "?" &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' })
}

// draws allows colours, moving the cursor, erasing, scrolling, and the modes that make a terminal send nothing.
func draws(sequence string) bool {
	body, isControl := strings.CutPrefix(sequence, "\x1b[")
	if !isControl {
		return slices.Contains([]string{"7", "8", "D", "E", "H", "M", "c", "=", ">", "(0", "(B", ")0", ")B"}, sequence[1:])
	}
	parameters, final := body[:len(body)-1], body[len(body)-1:]
	if modes, isPrivate := strings.CutPrefix(parameters, "?"); isPrivate && (final == "h" || final == "l") {
		return !slices.ContainsFunc(strings.Split(modes, ";"), func(mode string) bool {
			return !slices.Contains([]string{"1", "5", "6", "7", "12", "25", "47", "1047", "1048", "1049", "2004", "2026"}, mode)
		})
	}
	if shape, isCursor := strings.CutSuffix(body, " q"); isCursor {
		parameters, final = shape, "m"
	}
	return len(sequence) <= longestSequence && strings.Trim(parameters, "0123456789;:") == "" &&
		(strings.Contains("@ABCDEFGHIJKLMPSTXZ`abdefgmrsu", final) || body == "4h" || body == "4l")
}
