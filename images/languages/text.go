package languages

import (
	"bytes"

	"github.com/hutch/hutch/internal/textfile"
)

// clean returns source as a Unix editor would have saved it: no byte order mark, no UTF-16, and lines that end in LF.
func clean(code string) []byte {
	text, err := textfile.Decode([]byte(code))
	if err != nil {
		return []byte(code) // The language's own tools will say what is wrong.
	}
	cr, lf, crlf := []byte("\r"), []byte("\n"), []byte("\r\n")
	switch {
	case !bytes.Contains(text, cr):
		return text
	case !bytes.Contains(text, lf):
		return bytes.ReplaceAll(text, cr, lf)
	}
	return bytes.ReplaceAll(text, crlf, lf)
}
