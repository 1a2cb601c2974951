// Package supervisor is the one process that holds a session's sandbox. It serves that session alone, and exits with it.
package supervisor

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/internal/reexec"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/store"
)

const (
	mode = "session"
	// CrashLog is the name of the supervisor's stderr in the session's folder.
	CrashLog = "supervisor.log"

	lockFD, listenerFD, launcherFD = 3, 4, 5
)

// Program is run in place of the calling binary, unless it is empty.
var Program string

func init() { reexec.Register(mode, main) }

// Launch starts a supervisor and hands it the caller's lock. The socket takes connections as soon as Launch returns.
// A supervisor that has no session by the time the result is closed, or the caller dies, removes the folder and exits.
func Launch(folder store.Folder, lock *os.File, secrets []job.Secret) (io.Closer, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if err := start(folder, lock, theirs, environmentWithout(secrets)); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return ours, nil
}

func start(folder store.Folder, lock, launcher *os.File, env []string) error {
	listener, err := listen(lock)
	if err != nil {
		return fmt.Errorf("make the session's socket: %w", err)
	}
	defer listener.Close()
	log, err := os.OpenFile(folder.Path(CrashLog), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	command := reexec.Command(mode)
	if command.Args = append(command.Args, folder.Home, folder.ID); Program != "" {
		command.Path, command.Args[0] = Program, Program
	}
	// The folder is one that nobody wants to unmount.
	command.Env, command.Dir, command.Stderr, command.ExtraFiles = env, "/", log, []*os.File{lock, listener, launcher}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return fmt.Errorf("start the session's supervisor: %w", err)
	}
	go func() { _ = command.Wait() }() // For a caller that outlives it.
	return nil
}

// environmentWithout leaves out the server's key too, and the policy, which comes with each request.
func environmentWithout(secrets []job.Secret) []string {
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, value, _ := strings.Cut(setting, "=")
		return name == policy.Variable || name == "HUTCH_API_KEY" ||
			slices.ContainsFunc(secrets, func(s job.Secret) bool { return s.Name == name || s.Value == value && s.Header == "" && value != "" })
	})
}

func listen(folder *os.File) (*os.File, error) {
	address := store.Socket(folder)
	if err := os.Remove(address); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	listener.SetUnlinkOnClose(false)
	return listener.File()
}

func main() int {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func run() error {
	if len(os.Args) != 4 {
		return errors.New("a supervisor is started by \"hutch session create\"")
	}
	unix.CloseOnExec(lockFD)
	unix.CloseOnExec(launcherFD)
	inherited := os.NewFile(listenerFD, "socket")
	listener, err := net.FileListener(inherited)
	if err = errors.Join(err, inherited.Close()); err != nil {
		return err
	}
	closeStrays()
	return newSupervisor(store.Folder{Home: os.Args[2], ID: os.Args[3]}).serve(listener, os.NewFile(launcherFD, "launcher"))
}

// closeStrays closes what the creator's own parent left open, such as a pipe whose reader waits for its end.
// Every descriptor of ours closes on exec, and those did not.
func closeStrays() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > launcherFD && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}
