package terminal

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

// GuardJSON is [Guard] for JSON, whose encoders leave the controls U+0080 to U+009F as they are. A terminal gets them
// as escapes, so the value is the same.
func GuardJSON(file *os.File) io.Writer {
	if !term.IsTerminal(int(file.Fd())) {
		return file
	}
	return &jsonEscaper{to: file}
}

type jsonEscaper struct {
	to io.Writer
	// afterLead means that the byte before, which was held back, starts a character from U+0080 to U+00BF.
	afterLead bool
}

func (e *jsonEscaper) Write(data []byte) (int, error) {
	const lead = 0xc2
	out := make([]byte, 0, len(data)+1)
	for _, b := range data {
		switch {
		case e.afterLead && b < 0xa0:
			out = fmt.Appendf(out, `\u%04x`, b)
		case e.afterLead:
			out = append(out, lead, b)
		case b != lead:
			out = append(out, b)
		}
		e.afterLead = b == lead
	}
	if _, err := e.to.Write(out); err != nil {
		return 0, err
	}
	return len(data), nil
}
