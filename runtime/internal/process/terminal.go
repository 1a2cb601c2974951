package process

import (
	"io"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/job"
)

const (
	endOfFile = "\x04" // Ctrl-D
	// endInterval is how often the end of the input is typed again. A terminal tells it to one read only, and forgets it
	// when a program changes the mode.
	endInterval = 250 * time.Millisecond
	// terminalBuffer is more than the kernel holds back of a terminal's output.
	terminalBuffer = 1 << 20
)

// NewTerminal is [NewPipes] for a pseudo-terminal, both of whose ends it takes over. All output counts as stdout.
func NewTerminal(streams Streams, master, slave *os.File, size job.Terminal, resize <-chan job.Terminal) *Pipes {
	setSize(master, size)
	p := &Pipes{Inside: []*os.File{slave, slave, slave}, Outputs: Drain(streams, master, nil), closed: make(chan struct{})}
	go func() {
		for {
			select {
			case size, open := <-resize:
				if !open {
					return
				}
				setSize(master, size)
			case <-p.closed:
				return
			}
		}
	}()
	go typeInto(master, streams.Stdin, p.closed)
	return p
}

// setSize fails only on a terminal that has ended. The kernel tells the program with SIGWINCH.
func setSize(master *os.File, size job.Terminal) {
	bounded := func(count int) uint16 { return uint16(min(max(count, 1), math.MaxUint16)) }
	if raw, err := master.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: bounded(size.Rows), Col: bounded(size.Cols)})
		})
	}
}

func typeInto(master *os.File, input io.Reader, closed <-chan struct{}) {
	if input != nil {
		if _, err := io.Copy(struct{ io.Writer }{master}, input); err != nil {
			return
		}
	}
	for !IsClosed(closed) {
		if _, err := master.WriteString(endOfFile); err != nil {
			return
		}
		time.Sleep(endInterval)
	}
}

// unread bounds what is in a pipe or a terminal now.
func unread(fd int) int {
	if _, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN); err == nil {
		return terminalBuffer // It counts only what it has passed on already.
	}
	waiting, _ := unix.IoctlGetInt(fd, unix.TIOCINQ)
	return waiting
}
