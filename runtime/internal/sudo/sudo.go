// Package sudo is the host's end of a sandbox's sudo. The script inside writes its pid to a FIFO and stops, and the
// host reads what it wants from /proc. All of that is hostile, and the host reads and writes none of its descriptors.
package sudo

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/procfs"
)

// Script is the sandbox's sudo.
//
//go:embed sudo.sh
var Script []byte

const (
	fifoName = "sudo"
	// mostCommands bounds those that run at once in one sandbox.
	mostCommands = 64
	stopPatience = 10 * time.Second
)

// Request is a command that a process asks for.
type Request struct {
	// User is a name or a number, and Workdir "~" for that account's home.
	User, Workdir string
	Argv          []string
	Env           map[string]string
	// Files become descriptors 0 to 3.
	Files []*os.File
}

// A Starter starts a request in the tree of the process that made it. It returns the host's id of the new process
// group, and a channel that is closed when its leader has exited.
type Starter func(Request) (pid int, exited <-chan struct{}, err error)

// Server serves one sandbox.
type Server struct {
	shared, fifo *os.File
	// trees lists the host's ids of the job's processes. No other may be asked about.
	trees  func() map[int]Starter
	slots  chan struct{}
	closed sync.Once
}

// Serve makes the FIFO in the folder that the sandbox shares.
func Serve(shared *os.File, trees func() map[int]Starter) (*Server, error) {
	dir := int(shared.Fd())
	if err := errors.Join(unix.Mkfifoat(dir, fifoName, 0o600), unix.Fchmodat(dir, fifoName, 0o622, 0)); err != nil {
		return nil, fmt.Errorf("make the FIFO for sudo: %w", err)
	}
	fd, err := unix.Openat(dir, fifoName, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("open", err), unix.Unlinkat(dir, fifoName, 0))
	}
	s := &Server{shared: shared, fifo: os.NewFile(uintptr(fd), fifoName), trees: trees, slots: make(chan struct{}, mostCommands)}
	go s.listen()
	return s, nil
}

func (s *Server) listen() {
	for lines := bufio.NewReader(s.fifo); ; time.Sleep(time.Millisecond) { // The pause bounds what a flood costs the host.
		line, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
		asker, start := s.find(strings.TrimSpace(string(line)))
		if asker == nil {
			continue
		}
		select {
		case s.slots <- struct{}{}:
			go func() {
				defer func() { <-s.slots }()
				asker.serve(start)
			}()
		default:
			asker.awaitStop()
			asker.release() // With no answer, the script says that it failed.
		}
	}
}

// find returns the job's process that has this id inside.
func (s *Server) find(inside string) (*asker, Starter) {
	for pid := range s.trees() {
		if !strings.HasSuffix(procfs.StatusField(pid, "NSpid"), "\t"+inside) {
			continue
		}
		// If the id has passed to a stranger before this, that one is in no tree.
		pidfd, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			break
		} else if start := s.trees()[pid]; start != nil {
			return &asker{pid, pidfd}, start
		}
		unix.Close(pidfd)
	}
	return nil, nil
}

// Close takes sudo away. It does nothing to nil, or a second time.
func (s *Server) Close() (err error) {
	if s != nil {
		s.closed.Do(func() { err = errors.Join(unix.Unlinkat(int(s.shared.Fd()), fifoName, 0), s.fifo.Close()) })
	}
	return err
}
