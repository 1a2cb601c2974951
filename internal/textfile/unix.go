package textfile

import (
	"bufio"
	"bytes"
	"io"
)

// sample is how much of a file tells what kind it is.
const sample = 4 << 10

// NewUnixReader reads text as a Unix editor would have saved it: as NewReader does, and with lines that end in LF. A
// file with a NUL near its start is no text, and keeps its line ends.
func NewUnixReader(r io.Reader) io.Reader { return &unixReader{saved: r} }

type unixReader struct {
	saved io.Reader
	// text is nil until the first Read.
	text *bufio.Reader
	// loneCR is set for a file whose lines end in CR alone.
	binary, loneCR bool
}

func (u *unixReader) begin() {
	u.text = bufio.NewReaderSize(u.saved, sample)
	// A decoder would copy each byte twice more. A failure here comes again with the next read.
	if head, _ := u.text.Peek(1); len(head) == 1 && head[0] >= 0xef {
		u.text = bufio.NewReaderSize(NewReader(u.text), sample)
	}
	head, _ := u.text.Peek(sample)
	u.binary = bytes.IndexByte(head, 0) >= 0
	u.loneCR = bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0
}

func (u *unixReader) Read(data []byte) (int, error) {
	if u.text == nil {
		u.begin()
	}
	size, err := u.text.Read(data)
	if u.binary {
		return size, err
	}
	kept := 0
	for rest := data[:size]; len(rest) > 0; {
		line, after, found := bytes.Cut(rest, []byte("\r"))
		if kept += copy(data[kept:], line); !found {
			break
		}
		if rest = after; len(after) == 0 {
			after, _ = u.text.Peek(1)
		}
		switch {
		case len(after) > 0 && after[0] == '\n':
		case u.loneCR:
			data[kept], kept = '\n', kept+1
		default:
			data[kept], kept = '\r', kept+1
		}
	}
	return kept, err
}
