package background

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/job"
)

// Process is one entry of a Table.
type Process struct {
	dir    string
	output *tail
	done   chan struct{}

	stdin      chan []byte
	unread     []byte
	stdinEnd   chan struct{}
	closeStdin func()
	sizes      chan job.Terminal

	mutex sync.Mutex
	info  job.Process
	// signal is nil for a process of an earlier supervisor.
	signal func(unix.Signal) (int, error)
	// unsaved is its Result, if the disk does not have that.
	unsaved *job.Result
}

// Info describes it as it is now.
func (p *Process) Info() job.Process {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.info
}

// Done is closed once it has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Connect gives a Job's options the process's streams. Its output also goes to logs.
func (p *Process) Connect(options *job.Options, logs io.Writer) {
	options.Stdout, options.Stderr, options.Resize = io.MultiWriter(stream{p.output, Stdout}, logs), io.MultiWriter(stream{p.output, Stderr}, logs), p.sizes
	if p.info.KeepStdin {
		options.Stdin = input{p}
	}
}

type stream struct {
	to   *tail
	kind Stream
}

func (s stream) Write(data []byte) (int, error) {
	s.to.write(s.kind, data)
	return len(data), nil
}

type input struct{ *Process }

func (in input) Read(buffer []byte) (int, error) {
	if len(in.unread) == 0 {
		select {
		case in.unread = <-in.stdin:
		case <-in.stdinEnd:
			return 0, io.EOF
		}
	}
	size := copy(buffer, in.unread)
	in.unread = in.unread[size:]
	return size, nil
}

// Started has the Table list it.
func (p *Process) Started(signal func(unix.Signal) (int, error)) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.signal, p.info.Running, p.info.StartedAt = signal, true, now()
	_ = p.save(infoName, saved{formatVersion, p.info}) // A full disk costs only the entry after a restart.
}

// End records its Result.
func (p *Process) End(result job.Result) {
	p.closeStdin()
	p.output.end()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	defer close(p.done)
	p.info.Running, p.info.EndedAt, p.info.Status, p.info.ExitCode = false, now(), result.Status, &result.ExitCode
	if p.info.StartedAt.IsZero() {
		_ = os.RemoveAll(p.dir)
	} else if p.save(resultName, result) != nil || p.save(infoName, saved{formatVersion, p.info}) != nil {
		p.unsaved = &result
	}
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// save waits for no disk, so a crash of the host may lose an entry, but a kill leaves it whole.
func (p *Process) save(name string, value any) error {
	data, err := json.Marshal(value)
	if draft := filepath.Join(p.dir, "draft"); err == nil {
		if err = os.WriteFile(draft, data, 0o600); err == nil {
			err = os.Rename(draft, filepath.Join(p.dir, name))
		}
	}
	return err
}

// Wait returns its Result once it has ended.
func (p *Process) Wait(ctx context.Context) (result job.Result, err error) {
	select {
	case <-p.done:
	case <-ctx.Done():
		return result, ctx.Err()
	}
	if p.unsaved != nil {
		return *p.unsaved, nil
	}
	if err := load(filepath.Join(p.dir, resultName), &result); err != nil {
		return result, fmt.Errorf("read the Result of process %s: %w", p.info.ID, err)
	}
	return result, nil
}

// Follow passes on its output from an offset, and returns the offset that it got to. With live, that is the end.
func (p *Process) Follow(ctx context.Context, from int64, live bool, r Reader) (int64, error) {
	return p.output.follow(ctx, from, live, r)
}

// Signal also reaches what its first process left running. It returns how many processes got the signal.
func (p *Process) Signal(signal unix.Signal) (int, error) {
	if p.signal == nil {
		return 0, nil
	}
	return p.signal(signal)
}

// Feed passes what it reads to the process's stdin, which stays open.
func (p *Process) Feed(ctx context.Context, from io.Reader) error {
	if !p.Info().KeepStdin {
		return job.Invalid("stdin_closed", "process %s takes no input: start it with keep_stdin (--keep-stdin)", p.Info().ID)
	}
	for buffer := make([]byte, largestPiece); ; {
		size, err := from.Read(buffer)
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case p.stdin <- append([]byte(nil), buffer[:size]...):
		case <-p.stdinEnd:
			return job.Invalid("stdin_closed", "process %s has ended, or its stdin was closed: start another", p.Info().ID)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// CloseStdin ends its input, after what was fed.
func (p *Process) CloseStdin() { p.closeStdin() }

// Resize sets the size of its terminal, if it has one.
func (p *Process) Resize(ctx context.Context, size job.Terminal) {
	if p.Info().TTY {
		select {
		case p.sizes <- size:
		case <-p.done:
		case <-ctx.Done():
		}
	}
}
