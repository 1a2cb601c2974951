package main

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"unicode/utf8"

	"github.com/hutch/hutch/runtime/job"
)

// jsonPiece is how much of a stream is encoded at a time.
const jsonPiece = 64 << 10

// writeResult writes a line of JSON that holds the Result between before and after. It encodes the streams in pieces,
// since encoding/json would hold several copies of them at once.
func writeResult(out io.Writer, before string, result job.Result, after string) error {
	w := bufio.NewWriterSize(out, jsonPiece) // It keeps the first error for Flush.
	_, _ = w.WriteString(before)
	if err := writeResultObject(w, result); err != nil {
		return err
	}
	_, _ = w.WriteString(after + "\n")
	return w.Flush()
}

func writeResultObject(w *bufio.Writer, result job.Result) error {
	rest := result
	rest.Stdout, rest.Stderr, rest.StdoutBase64, rest.StderrBase64, rest.Cases = "", "", nil, nil, result.Cases[:0]
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(rest); err != nil {
		return err
	}
	// Inside a string these quotes would be escaped.
	head, tail, _ := bytes.Cut(bytes.TrimSpace(encoded.Bytes()), []byte(`"stdout":"","stderr":""`))
	_, _ = w.WriteString(string(head) + `"stdout":`)
	writeJSONString(w, result.Stdout)
	_, _ = w.WriteString(`,"stderr":`)
	writeJSONString(w, result.Stderr)
	writeBytesField(w, "stdout_base64", result.StdoutBase64)
	writeBytesField(w, "stderr_base64", result.StderrBase64)
	if len(result.Cases) > 0 {
		const opening = `"cases":[`
		at := bytes.LastIndex(tail, []byte(opening)) + len(opening)
		_, _ = w.Write(tail[:at])
		for i, each := range result.Cases {
			if i > 0 {
				_ = w.WriteByte(',')
			}
			if err := writeResultObject(w, each); err != nil {
				return err
			}
		}
		tail = tail[at:]
	}
	_, _ = w.Write(tail)
	return nil
}

func writeJSONString(w *bufio.Writer, text string) {
	var piece bytes.Buffer
	encoder := json.NewEncoder(&piece)
	encoder.SetEscapeHTML(false)
	_ = w.WriteByte('"')
	for text != "" {
		end := min(len(text), jsonPiece)
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		piece.Reset()
		_ = encoder.Encode(text[:end]) // Any string can be encoded.
		_, _ = w.Write(piece.Bytes()[len(`"`) : piece.Len()-len("\"\n")])
		text = text[end:]
	}
	_ = w.WriteByte('"')
}

func writeBytesField(w *bufio.Writer, name string, content []byte) {
	if len(content) == 0 {
		return
	}
	_, _ = w.WriteString(`,"` + name + `":"`)
	encoder := base64.NewEncoder(base64.StdEncoding, w)
	_, _ = encoder.Write(content)
	_ = encoder.Close()
	_ = w.WriteByte('"')
}
