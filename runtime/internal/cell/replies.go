package cell

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"

	"github.com/hutch/hutch/runtime/job"
)

var (
	errTooLong = errors.New("a reply is too long")
	// ErrGarbled means that the driver sent something that is no reply.
	ErrGarbled = errors.New("the interpreter sent something that is no reply")
)

type reply struct {
	Started   int            `json:"started"`
	Display   *job.Display   `json:"display"`
	Denied    string         `json:"denied"`
	Exception *job.Exception `json:"exception"`
	Done      int            `json:"done"`
	ExitCode  uint8          `json:"exit_code"`
}

// readReply reads one line, and also returns its size. Of a line that is longer than limit it keeps nothing.
func readReply(from *bufio.Reader, limit int64) (r reply, size int64, err error) {
	var line []byte
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		piece, err = from.ReadSlice('\n')
		if size += int64(len(piece)); size <= limit {
			line = append(line, piece...)
		} else {
			line = nil
		}
	}
	switch {
	case err != nil:
		return reply{}, size, io.EOF // However the pipe ended, the driver can say no more.
	case size > limit:
		return reply{}, size, errTooLong
	case json.Unmarshal(line, &r) != nil:
		return reply{}, size, ErrGarbled
	}
	return r, size, nil
}
