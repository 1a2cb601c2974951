package process

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/verdict"
)

// stalledReaderGrace is how long a cancelled job's output may wait for a reader that takes none.
const stalledReaderGrace = time.Second

var readBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// Outputs drain a process's stdout and stderr.
type Outputs struct {
	// stderr is nil when it is merged into stdout.
	stdout, stderr *output
}

// Printed is what a process printed.
type Printed struct {
	Stdout, Stderr Text
	Clues          verdict.Clues
}

// Drain takes over the pipes, of which stderr is nil when the streams are merged.
func Drain(streams Streams, stdout, stderr *os.File) Outputs {
	o := Outputs{stdout: newOutput(stdout, streams.Limit, stderr == nil, streams.Stdout, streams.Logs)}
	if stderr != nil {
		o.stderr = newOutput(stderr, streams.Limit, true, streams.Stderr, streams.Logs)
	}
	return o
}

// Hurry tells each [Drainer] that the end has come.
func (o Outputs) Hurry() {
	for _, each := range []*output{o.stdout, o.stderr} {
		if each != nil && each.drainer != nil {
			each.drainer.Drain()
		}
	}
}

// CatchUp returns once all that was printed so far has been passed on. It must not be called beside Finish.
func (o Outputs) CatchUp(ctx context.Context) {
	for _, each := range []*output{o.stdout, o.stderr} {
		if each != nil {
			each.interrupt()
			each.await(ctx, each.caughtUp)
		}
	}
}

// Finish returns all that was printed so far.
func (o Outputs) Finish(ctx context.Context) Printed {
	o.Hurry()
	printed, source := Printed{Stdout: o.stdout.finish(ctx), Stderr: o.stderr.finish(ctx)}, cmp.Or(o.stderr, o.stdout)
	source.mutex.Lock()
	defer source.mutex.Unlock()
	printed.Clues = *source.clues
	return printed
}

// An output drains one pipe, so that no cap ever blocks the program. It closes the pipe when no writer is left.
type output struct {
	pipe    *os.File
	live    io.Writer
	drainer Drainer
	// After an interrupt the pump goes on once caughtUp is read, or closes finished once finishing is closed.
	caughtUp, finishing, finished chan struct{}

	mutex   sync.Mutex
	capture capture
	// clues is nil unless the pipe carries stderr.
	clues *verdict.Clues
}

// A Drainer is a writer of output that is told when the program is over or being stopped. It should then take the rest
// without waiting for its own reader.
type Drainer interface{ Drain() }

// newOutput keeps up to limit bytes and copies all to live, which may be nil, until finish. The rest goes to later.
func newOutput(pipe *os.File, limit int, isStderr bool, live, later io.Writer) *output {
	o := &output{pipe: pipe, live: live, capture: capture{limit: limit}}
	o.caughtUp, o.finishing, o.finished = make(chan struct{}), make(chan struct{}), make(chan struct{})
	if o.drainer, _ = live.(Drainer); isStderr {
		o.clues = &verdict.Clues{}
	}
	go func() {
		defer pipe.Close()
		buffer := readBuffers.Get().(*[64 << 10]byte)
		defer readBuffers.Put(buffer)
		more := o.pump(buffer[:])
		for more && o.goesOn() {
			more = o.pump(buffer[:])
		}
		close(o.finished)
		for more {
			size, err := pipe.Read(buffer[:])
			_, _ = cmp.Or(later, io.Discard).Write(buffer[:size])
			more = err == nil
		}
	}()
	return o
}

func (o *output) goesOn() bool {
	select {
	case o.caughtUp <- struct{}{}:
		return true
	case <-o.finishing:
		_ = o.pipe.SetReadDeadline(time.Time{}) // After a CatchUp that gave up, the last interrupt is still due.
		return false
	}
}

// pump copies until the pipe ends or an interrupt comes, and reports whether the pipe may have more.
func (o *output) pump(buffer []byte) bool {
	_, err := io.CopyBuffer(o, struct{ io.Reader }{o.pipe}, buffer)
	if !errors.Is(err, os.ErrDeadlineExceeded) || o.pipe.SetReadDeadline(time.Time{}) != nil {
		return false
	}
	raw, err := o.pipe.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		// Only what is in the pipe now is this span's: a process that lives on may never stop printing.
		for waiting := unread(int(fd)); waiting > 0; {
			// This does not wait, since the job can open the pipe too and take those bytes first.
			size, _ := unix.Read(int(fd), buffer[:min(waiting, len(buffer))])
			if size <= 0 {
				return
			}
			_, _ = o.Write(buffer[:size])
			waiting -= size
		}
	})
	return true
}

func (o *output) Write(data []byte) (int, error) {
	o.mutex.Lock()
	if o.capture.write(data); o.clues != nil {
		o.clues.Read(data)
	}
	o.mutex.Unlock()
	if o.live != nil && len(data) > 0 {
		if _, err := o.live.Write(data); err != nil {
			o.live = nil
		}
	}
	return len(data), nil
}

// finish returns what was printed so far. A nil output has nothing.
func (o *output) finish(ctx context.Context) Text {
	if o == nil {
		return Text{}
	}
	o.interrupt()
	close(o.finishing)
	o.await(ctx, nil)
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.capture.take()
}

// interrupt has the pump take what is in the pipe now, and then stop.
func (o *output) interrupt() {
	_ = o.pipe.SetReadDeadline(time.Unix(1, 0)) // fails if the pipe has ended
}

// await returns when the pump has finished or sooner is ready, and soon after ctx has ended.
func (o *output) await(ctx context.Context, sooner <-chan struct{}) {
	var tooLate <-chan time.Time
	for cancelled := ctx.Done(); ; cancelled, tooLate = nil, time.After(stalledReaderGrace) {
		select {
		case <-cancelled:
			continue
		case <-o.finished:
		case <-sooner:
		case <-tooLate:
		}
		return
	}
}
