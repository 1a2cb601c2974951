package sudo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/procfs"
)

// An asker is the script's inner shell.
type asker struct{ pid, pidfd int }

// serve returns when the command has ended. If the script dies first, as under "timeout", the command gets SIGTERM.
func (a *asker) serve(start Starter) {
	const pollTime = 100
	stopped := a.awaitStop()
	parent, _ := strconv.Atoi(procfs.StatusField(a.pid, "PPid"))
	script, scriptErr := unix.PidfdOpen(parent, 0)
	defer unix.Close(script)
	request, err := a.read()
	var (
		group  int
		exited <-chan struct{}
	)
	if err = errors.Join(err, scriptErr); err == nil && stopped {
		group, exited, err = start(request)
	}
	for _, file := range request.Files {
		_ = file.Close()
	}
	if a.release(); err != nil || group <= 0 {
		return
	}
	for gone := false; ; {
		select {
		case <-exited:
			return
		case <-time.After(pollTime * time.Millisecond):
		}
		if !gone && hasExited(script) {
			gone = true
			_ = unix.Kill(-group, unix.SIGTERM)
		}
	}
}

func (a *asker) awaitStop() bool {
	for deadline := time.Now().Add(stopPatience); time.Now().Before(deadline) && !hasExited(a.pidfd); time.Sleep(time.Millisecond) {
		if strings.HasPrefix(strings.ToUpper(procfs.StatusField(a.pid, "State")), "T") {
			return true
		}
	}
	return false
}

func (a *asker) read() (r Request, err error) {
	const ownArguments = 4 // sh -c SCRIPT FIFO
	arguments, variables := a.strings("cmdline"), a.strings("environ")
	if len(arguments) < ownArguments+3 {
		return r, errors.New("it is not the script")
	}
	r = Request{User: arguments[ownArguments], Workdir: arguments[ownArguments+1], Argv: arguments[ownArguments+2:], Env: map[string]string{}}
	for _, variable := range variables {
		if name, value, ok := strings.Cut(variable, "="); ok {
			r.Env[name] = value
		}
	}
	// It is alive after the files were read, so they were its own.
	for _, number := range []int{0, 9, 2, 1} {
		fd, err := unix.PidfdGetfd(a.pidfd, number, 0)
		if errors.Is(err, unix.EBADF) && !hasExited(a.pidfd) {
			var ends [2]int // A descriptor that was closed becomes an empty pipe.
			if err = unix.Pipe2(ends[:], unix.O_CLOEXEC); err == nil {
				fd, err = ends[0], unix.Close(ends[1])
			}
		}
		if err != nil {
			return r, err
		}
		r.Files = append(r.Files, os.NewFile(uintptr(fd), "descriptor from the sandbox"))
	}
	return r, nil
}

// strings reads a list that the process could have made as long as it likes.
func (a *asker) strings(name string) []string {
	const longest = 6 << 20 // Linux's limit for exec
	file, err := os.Open(fmt.Sprintf("/proc/%d/%s", a.pid, name))
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, longest))
	return strings.Split(strings.TrimSuffix(string(content), "\x00"), "\x00")
}

func (a *asker) release() {
	_ = unix.PidfdSendSignal(a.pidfd, unix.SIGCONT, nil, 0)
	unix.Close(a.pidfd)
}

func hasExited(pidfd int) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
	return ready > 0
}
