package runner

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/hutch/hutch/runtime/internal/cell"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/job"
)

// replies are what a program's driver has said on descriptor 4.
//
// A driver of tests reads a line with a token from descriptor 3, and then the tests. At their end it replies with
// {"ended": "TOKEN000"}, in which the three digits are their exit code. The token is random, so that a program forges
// nothing by writing to the descriptor.
type replies struct {
	denied []job.Denial
	// testsCode is nil unless the tests have ended.
	testsCode *int
}

// openChannel returns a driver's descriptors, if the phase has one, and a function that ends the channel.
func openChannel(p phase) (finish func() replies, inside []*os.File, err error) {
	none := func() replies { return replies{} }
	if !p.channel {
		return none, nil, nil
	}
	theirRequests, requests, requestsErr := os.Pipe()
	replied, theirReplies, repliesErr := os.Pipe()
	if inside = []*os.File{theirRequests, theirReplies}; requestsErr != nil || repliesErr != nil {
		process.CloseAll(append(inside, requests, replied))
		return none, nil, errors.Join(requestsErr, repliesErr)
	}
	for _, file := range inside {
		file.Fd() // Makes it blocking, as drivers expect.
	}
	end := &testsEnd{token: []byte(rand.Text())}
	process.Feed(requests, bytes.NewReader(slices.Concat(end.token, []byte("\n"), p.tests)))
	lines, toLines := io.Pipe()
	denials := make(chan []job.Denial, 1)
	go func() { denials <- cell.Denials(lines) }()
	output := process.Drain(process.Streams{Stdout: io.MultiWriter(end, toLines)}, replied, nil)
	return sync.OnceValue(func() replies {
		// This takes what is in the pipe, and does not wait for a child that lives on in a session.
		output.Finish(context.Background())
		_, _ = requests.Close(), toLines.Close()
		return replies{<-denials, end.code}
	}), inside, nil
}

// testsEnd searches a stream for the first token that has an exit code after it.
type testsEnd struct {
	token, unsearched []byte
	code              *int
}

func (e *testsEnd) Write(data []byte) (int, error) {
	const digits = 3
	if e.code != nil {
		return len(data), nil
	}
	e.unsearched = append(e.unsearched, data...)
	if _, after, _ := bytes.Cut(e.unsearched, e.token); len(after) >= digits {
		if code, err := strconv.Atoi(string(after[:digits])); err == nil {
			e.code = &code
		}
	}
	e.unsearched = append(e.unsearched[:0], e.unsearched[max(len(e.unsearched)-len(e.token)-digits, 0):]...)
	return len(data), nil
}
