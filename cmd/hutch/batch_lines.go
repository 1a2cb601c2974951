package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/hutch/hutch/internal/textfile"
	"github.com/hutch/hutch/runtime/job"
)

// batchLines reads the input of a batch.
type batchLines struct {
	input    *bufio.Reader
	limit    int
	defaults []byte
	number   int
}

// A batchLine is a Job, why the line is none, or a request to cancel one.
type batchLine struct {
	job    job.Job
	err    error
	size   int
	cancel *int
}

func newBatchLines(input io.Reader, limit job.Size, defaults []byte) *batchLines {
	return &batchLines{input: bufio.NewReaderSize(textfile.NewReader(input), 64<<10), limit: int(limit), defaults: defaults}
}

// next skips blank lines, and returns io.EOF after the last.
func (l *batchLines) next() (batchLine, error) {
	for {
		text, err := l.read()
		if err != nil && (!errors.Is(err, io.EOF) || len(text) == 0) {
			return batchLine{}, err
		}
		l.number++
		if len(text) <= l.limit && len(bytes.Trim(text, " \t\r\n\uFEFF")) == 0 {
			continue
		}
		line := batchLine{size: len(text), cancel: cancelRequest(text)}
		if line.cancel == nil {
			if line.job, err = job.ParseOver(l.defaults, text); err != nil {
				line.err = fmt.Errorf("line %d: %w", l.number, err)
			}
		}
		return line, nil
	}
}

// read keeps of a line only enough to show that it is too long.
func (l *batchLines) read() (text []byte, err error) {
	var pieces [][]byte
	for kept := 0; ; {
		piece, err := l.input.ReadSlice('\n')
		piece = bytes.TrimSuffix(piece, []byte("\n"))
		if piece = piece[:min(len(piece), l.limit+1-kept)]; len(piece) > 0 {
			pieces, kept = append(pieces, bytes.Clone(piece)), kept+len(piece)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.Join(pieces, nil), err
		}
	}
}

func cancelRequest(text []byte) *int {
	const longest = 64
	var request map[string]*int
	if len(text) > longest || json.Unmarshal(text, &request) != nil || len(request) != 1 {
		return nil
	}
	return request["cancel"]
}
