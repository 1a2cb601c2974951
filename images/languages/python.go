package languages

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

func adaptPython(d *draft) error {
	if d.Buffered {
		d.edit().Env = maps.Clone(d.language.Env)
		delete(d.language.Env, "PYTHONUNBUFFERED")
	}
	declared := declareUTF8(d.code)
	// Python itself reads a file with a BOM or CRLF, but not UTF-16.
	readable := bytes.Equal(declared, d.code) && !strings.Contains(d.Code, "\x00")
	if d.code = declared; d.Cell {
		return nil
	}
	if readable {
		d.preferInPlace()
	}
	if d.displaced() {
		d.env["PYTHONPATH"] = d.Workdir
	}
	switch allowed := strings.Join(d.AllowedImports, ","); {
	case d.tests != nil && d.AllowedImports == nil:
		d.beforeSource = []string{d.driver("hutch_tests.py"), "*"}
	case d.tests != nil:
		d.beforeSource = []string{d.driver("hutch_tests.py"), "," + allowed}
	case d.AllowedImports != nil:
		d.beforeSource = []string{d.driver("hutch_imports.py"), allowed}
	}
	return nil
}

// declareUTF8 corrects a coding line that is no longer true, as when a Latin-1 file was pasted into a Job or saved again
// by an editor. Text in another encoding is all but never valid UTF-8, and keeps its line.
func declareUTF8(code []byte) []byte {
	start, end := codingName(code)
	isASCII := func() bool { return utf8.RuneCount(code) == len(code) }
	if start == end || !utf8.Valid(code) || isASCII() {
		return code
	}
	return slices.Concat(code[:start], []byte("utf-8"), code[end:])
}

// codingName returns the bounds of the encoding's name in a comment on one of the first two lines (PEP 263).
func codingName(code []byte) (start, end int) {
	const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	offset := 0
	for range 2 {
		line, _, _ := bytes.Cut(code[min(offset, len(code)):], []byte("\n"))
		rest := bytes.TrimLeft(line, " \t\f")
		if len(rest) > 0 && rest[0] != '#' {
			break
		}
		for len(rest) > 0 {
			_, rest, _ = bytes.Cut(rest, []byte("coding"))
			if len(rest) > 0 && (rest[0] == ':' || rest[0] == '=') {
				name := bytes.TrimLeft(rest[1:], " \t")
				return offset + len(line) - len(name), offset + len(line) - len(bytes.TrimLeft(name, nameCharacters))
			}
		}
		offset += len(line) + 1
	}
	return 0, 0
}
