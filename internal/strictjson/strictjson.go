// Package strictjson reads a JSON object that a person may have written, and says exactly what is wrong with it.
package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"unicode/utf8"

	"github.com/hutch/hutch/internal/textfile"
)

const whitespace = " \t\r\n"

// Problem is why a document was refused.
type Problem struct {
	// Reason is "bad_json", "unknown_field" or "bad_field".
	Reason  string
	Message string
}

// Decode fills the struct that target points to. It refuses unknown fields, and text after the object.
func Decode(data []byte, target any) *Problem {
	if len(data) > 0 && data[0] != '{' {
		var err error
		if data, err = textfile.Decode(data); err != nil {
			return malformed("the text cannot be read (%v): save it as UTF-8", err)
		}
	}
	// The decoder would replace such bytes without a word.
	if !utf8.Valid(data) {
		return malformed("the JSON is not UTF-8 at %s: save it as UTF-8", position(data, validPrefix(data)))
	}
	if text := bytes.TrimLeft(data, whitespace); !bytes.HasPrefix(text, []byte("{")) {
		return malformed("a JSON object in {braces} was expected, not %.20q", text)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	if err := decoder.Decode(target); err != nil {
		return explain(data, reflect.TypeOf(target), err)
	}
	if rest := bytes.TrimLeft(data[decoder.InputOffset():], whitespace); len(rest) > 0 {
		return malformed("there is more text after the JSON object, at %s: give one object", position(data, len(data)-len(rest)))
	}
	return nil
}

func explain(data []byte, target reflect.Type, err error) *Problem {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return malformed("the JSON ends too soon, at %s: a closing quote or bracket is missing", position(data, len(data)))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return malformed("the JSON is malformed at %s: %v", position(data, int(syntax.Offset)-1), err)
	}
	if problem := locate(data, target, ""); problem != nil {
		return problem
	}
	return malformed("%.200v", err)
}

func malformed(format string, args ...any) *Problem {
	return &Problem{Reason: "bad_json", Message: fmt.Sprintf(format, args...)}
}

func validPrefix(data []byte) int {
	length := 0
	for length < len(data) {
		r, width := utf8.DecodeRune(data[length:])
		if r == utf8.RuneError && width == 1 {
			break
		}
		length += width
	}
	return length
}

func position(data []byte, offset int) string {
	before := data[:max(0, min(offset, len(data)))]
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(before[lineStart:])+1)
}
