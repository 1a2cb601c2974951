package cell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/job"
)

// reopenInterval is how long a cell's open of /dev/stdin may wait once the input has ended.
const reopenInterval = 20 * time.Millisecond

// files are one cell's code and streams, in the folder that the sandbox can only read. Each cell has FIFOs of its
// own, so that what an earlier one left running prints to the logs, and not into this one.
type files struct {
	dir     *os.File
	names   []string
	request Request

	outputs process.Outputs
	// writers keep the outputs from ending before the interpreter has opened them.
	writers []*os.File

	// display and shown are nil unless someone takes the displays as they come.
	display func(job.Display)
	shown   *os.File

	input io.Reader
	stdin *os.File
	ended chan struct{}
}

func newFiles(dir *os.File, number int, c Cell) (_ *files, err error) {
	f := &files{dir: dir, request: c.Request, display: c.Display, input: c.Streams.Stdin, ended: make(chan struct{})}
	defer func() {
		if err != nil {
			f.close()
			err = fmt.Errorf("make a cell's files: %w", err)
		}
	}()
	name := fmt.Sprint("cell-", number)
	if f.request.Code, err = f.addFile(name, bytes.NewReader(c.Code)); err != nil {
		return nil, err
	}
	switch input := f.input.(type) {
	case nil:
		f.request.Stdin = os.DevNull
	case process.Whole:
		f.input = nil
		f.request.Stdin, err = f.addFile(name+".stdin", input)
	default:
		f.request.Stdin, f.stdin, err = f.addFIFO(name+".stdin", unix.O_RDWR)
	}
	if err == nil && f.display != nil {
		f.request.Shown, f.shown, err = f.addFIFO(name+".shown", unix.O_RDWR)
	}
	if err != nil {
		return nil, err
	}
	var stdout, stderr *os.File
	f.request.Stdout, stdout, err = f.addOutput(name + ".stdout")
	if f.request.Stderr = f.request.Stdout; err == nil && !c.Streams.Merge {
		f.request.Stderr, stderr, err = f.addOutput(name + ".stderr")
	}
	if err != nil {
		process.CloseAll([]*os.File{stdout, stderr})
		return nil, err
	}
	f.outputs = process.Drain(c.Streams, stdout, stderr)
	return f, nil
}

// addOutput's pipe may come with an error.
func (f *files) addOutput(name string) (inside string, pipe *os.File, err error) {
	if inside, pipe, err = f.addFIFO(name, unix.O_RDONLY); err != nil {
		return "", nil, err
	}
	writer, err := f.open(name, unix.O_WRONLY)
	f.writers = append(f.writers, writer)
	return inside, pipe, err
}

func (f *files) open(name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(int(f.dir.Fd()), name, flags|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (f *files) addFile(name string, content io.Reader) (inside string, err error) {
	file, err := f.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return "", err
	}
	f.names = append(f.names, name)
	_, err = io.Copy(file, content)
	return path.Join(container.SharedDir, name), errors.Join(err, file.Chmod(0o444), file.Close())
}

func (f *files) addFIFO(name string, flags int) (inside string, ours *os.File, err error) {
	if err := unix.Mkfifoat(int(f.dir.Fd()), name, 0o600); err != nil {
		return "", nil, err
	}
	f.names = append(f.names, name)
	if err := unix.Fchmodat(int(f.dir.Fd()), name, 0o666, 0); err != nil {
		return "", nil, err
	}
	ours, err = f.open(name, flags|unix.O_NONBLOCK)
	return path.Join(container.SharedDir, name), ours, err
}

// writeEnds returns descriptors 1 and 2 for an interpreter that is about to start.
func (f *files) writeEnds() []*os.File {
	return []*os.File{f.writers[0], f.writers[len(f.writers)-1]}
}

// feed must wait until the interpreter has opened stdin: a FIFO that no one holds loses its content.
func (f *files) feed() {
	if f.input == nil {
		return
	}
	// This names the FIFO itself, which the folder's next cell or job cannot replace.
	fifo, err := f.open(f.stdin.Name(), unix.O_PATH)
	process.Feed(f.stdin, f.input)
	if err != nil {
		return
	}
	// Unlike a pipe, a FIFO makes whoever opens it again as /dev/stdin wait for a writer.
	go func() {
		defer fifo.Close()
		for {
			select {
			case <-f.ended:
				return
			case <-time.After(reopenInterval):
			}
			if fd, err := unix.Open(dirfd.Path(fifo.Fd()), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
				unix.Close(fd)
			}
		}
	}()
}

// show passes a display on, unless it is nil, behind what was printed before it. The driver prints no more until then.
func (f *files) show(ctx context.Context, display *job.Display) {
	if f.display == nil {
		return
	}
	if display != nil {
		f.outputs.CatchUp(ctx)
		f.display(*display)
	}
	if raw, err := f.shown.SyscallConn(); err == nil {
		// This does not wait for room, since a driver need not read.
		_ = raw.Control(func(fd uintptr) { _, _ = unix.Write(int(fd), []byte{'\n'}) })
	}
}

func (f *files) close() {
	close(f.ended)
	process.CloseAll(append(f.writers, f.stdin, f.shown))
	for _, name := range f.names {
		_ = unix.Unlinkat(int(f.dir.Fd()), name, 0)
	}
}
