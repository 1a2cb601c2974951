package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/job"
)

// stalledReaderGrace is how long a cancelled job's output may wait for a reader that takes none.
const stalledReaderGrace = time.Second

var readBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// streams are a task's standard pipes. A file or terminal of the host never enters a sandbox.
type streams struct {
	// inside are the task's ends.
	inside []*os.File
	// stderr is nil when it is merged into stdout.
	stdout, stderr *output
	closers        []io.Closer
}

// newStreams sends to logs whatever is printed after finish.
func newStreams(t task, o *order, logs io.Writer) (_ *streams, err error) {
	p := &streams{}
	defer func() {
		if err != nil {
			p.handedOver()
			p.close()
		}
	}()
	stdin, err := p.addPipe(false)
	if err != nil {
		return nil, err
	}
	p.closers = append(p.closers, stdin)
	feed(stdin, t.stdin)
	addOutput := func(live io.Writer, isStderr bool) (*output, error) {
		pipe, err := p.addPipe(true)
		if err != nil {
			return nil, err
		}
		return newOutput(pipe, o.Limits.Output, isStderr, live, logs), nil
	}
	if p.stdout, err = addOutput(t.stdout, o.MergeStderr); err != nil {
		return nil, err
	}
	if o.MergeStderr {
		p.inside = append(p.inside, p.inside[1])
		return p, nil
	}
	p.stderr, err = addOutput(t.stderr, true)
	return p, err
}

// addPipe returns the host's end.
func (p *streams) addPipe(outward bool) (*os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("pipe", err)
	}
	ours, theirs := ends[1], ends[0]
	if outward {
		ours, theirs = theirs, ours
	}
	p.inside = append(p.inside, os.NewFile(uintptr(theirs), "pipe"))
	// The mode lets the job open /dev/stdout, which is this pipe, although another user made it.
	if err := errors.Join(unix.Fchmod(ours, 0o666), unix.SetNonblock(ours, true)); err != nil {
		return nil, errors.Join(err, unix.Close(ours))
	}
	return os.NewFile(uintptr(ours), "pipe"), nil
}

// feed copies input, which may be nil, to a pipe and closes that. The program need not read it. After a failed read the
// pipe stays open, so that the program is stopped before it sees an end.
func feed(pipe *os.File, input io.Reader) {
	if input == nil {
		_ = pipe.Close()
		return
	}
	go func() {
		// Hidden from io.Copy, the pipe is not held by a splice while the input has nothing.
		if _, err := io.Copy(struct{ io.Writer }{pipe}, input); err == nil {
			_ = pipe.Close()
		}
	}()
}

// handedOver closes the host's copies of the task's ends.
func (p *streams) handedOver() { closeAll(p.inside) }

// finish puts all that was printed so far into result.
func (p *streams) finish(ctx context.Context, result *job.Result) clues {
	return recordOutput(ctx, p.stdout, p.stderr, result)
}

func (p *streams) close() {
	for _, closer := range p.closers {
		_ = closer.Close()
	}
}

// recordOutput finishes the outputs, of which stderr may be nil.
func recordOutput(ctx context.Context, stdout, stderr *output, result *job.Result) clues {
	stdout.hurry()
	stderr.hurry()
	out, errs := stdout.finish(ctx), stderr.finish(ctx)
	result.Stdout, result.StdoutBase64, result.StdoutBytes = out.text, out.exact, out.total
	result.Stderr, result.StderrBase64, result.StderrBytes = errs.text, errs.exact, errs.total
	result.Truncated = out.truncated || errs.truncated
	source := cmp.Or(stderr, stdout)
	source.mutex.Lock()
	defer source.mutex.Unlock()
	return *source.clues
}

// An output drains one pipe, so that no cap ever blocks the program. It closes the pipe when no writer is left.
type output struct {
	pipe     *os.File
	live     io.Writer
	drainer  Drainer
	finished chan struct{}

	mutex   sync.Mutex
	capture capture
	// clues is nil unless the pipe carries stderr.
	clues *clues
}

// A Drainer is a writer of output that is told when the program is over or being stopped. It should then take the rest
// without waiting for its own reader.
type Drainer interface{ Drain() }

// hurry may be called on a nil output.
func (o *output) hurry() {
	if o != nil && o.drainer != nil {
		o.drainer.Drain()
	}
}

// newOutput keeps up to limit bytes and copies all to live, which may be nil, until finish. The rest goes to later.
func newOutput(pipe *os.File, limit job.Size, isStderr bool, live, later io.Writer) *output {
	o := &output{pipe: pipe, live: live, finished: make(chan struct{}), capture: capture{limit: int(limit)}}
	if o.drainer, _ = live.(Drainer); isStderr {
		o.clues = &clues{}
	}
	go func() {
		defer pipe.Close()
		buffer := readBuffers.Get().(*[64 << 10]byte)
		defer readBuffers.Put(buffer)
		more := o.pump(buffer[:])
		close(o.finished)
		for more {
			size, err := pipe.Read(buffer[:])
			_, _ = later.Write(buffer[:size])
			more = err == nil
		}
	}()
	return o
}

// pump reports whether the pipe may have more.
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
		// Only what is in the pipe now is the step's: a process that lives on may never stop printing.
		waiting, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		for waiting > 0 {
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
		o.clues.read(data)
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
func (o *output) finish(ctx context.Context) kept {
	if o == nil {
		return kept{}
	}
	_ = o.pipe.SetReadDeadline(time.Unix(1, 0)) // fails if the pipe has ended
	select {
	case <-o.finished:
	case <-ctx.Done():
		select {
		case <-o.finished:
		case <-time.After(stalledReaderGrace):
		}
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.capture.take()
}
