package linger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/opencontainers/runc/libcontainer/utils"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

// Mode is the first argument of a worker. Its slot and the time that it may idle follow.
const Mode = "hutch-linger"

// reservedFDs is how many of a worker's first numbers hold only its callers' descriptors, or else a placeholder.
const reservedFDs = 256

// A worker starts with these descriptors.
const (
	callsFD = reservedFDs + iota
	controlFD
	slotFD
	placeholderFD
)

// Leave starts a worker for later calls like this one, if their pool has room. It is the last thing that a call does.
func (a Attempt) Leave(idle time.Duration) error {
	if a.slots == 0 {
		return nil
	}
	dir, err := poolDir()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = sweep(dir)
	}
	for number := 0; number < a.slots && err == nil; number++ {
		path := filepath.Join(dir, fmt.Sprintf("%016x-%d", a.key, number))
		if err = os.Mkdir(path, 0o700); err == nil {
			return launch(path, idle)
		} else if errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	return err
}

// launch listens before the worker runs, so that the very next call finds it.
func launch(path string, idle time.Duration) (err error) {
	defer func() {
		if errors.Is(err, fs.ErrNotExist) {
			err = nil // Another call took the new slot for a dead worker's, and leaves a worker itself.
		}
	}()
	s, err := openSlot(path)
	if err != nil {
		return err
	}
	defer s.Close()
	if !s.claim() {
		return nil
	}
	defer unix.Flock(int(s.Fd()), unix.LOCK_UN) //nolint:errcheck // The worker shares the lock, so closing would not do.
	control, err := s.listen(controlSocket, unix.SOMAXCONN)
	if err != nil {
		return err
	}
	defer control.Close()
	calls, err := s.listen(callSocket, 0)
	if err != nil {
		return err
	}
	defer calls.Close()
	// No path opens a socket, so /dev/fd/N leads nowhere if the caller has no such descriptor.
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	placeholder := os.NewFile(uintptr(fd), "placeholder")
	defer placeholder.Close()
	// The worker must not hold what this process inherited, such as a pipe whose reader waits for its end.
	if err := closeOnExec(); err != nil {
		return err
	}
	worker := exec.CommandContext(context.Background(), "/proc/self/exe", Mode, path, idle.String())
	worker.Args[0], worker.Dir, worker.Env = os.Args[0], "/", workerEnvironment(filepath.Dir(filepath.Dir(path)))
	worker.ExtraFiles = append(slices.Repeat([]*os.File{placeholder}, reservedFDs-3), calls, control, s.File, placeholder)
	worker.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return worker.Start()
}

// closeOnExec keeps all descriptors but the standard ones from this process's children.
func closeOnExec() error { return utils.CloseExecFrom(3) }

// workerEnvironment leaves out all that may be a secret. Each call brings its own.
func workerEnvironment(home string) []string {
	environment := []string{"HUTCH_HOME=" + home}
	for name := range strings.FieldsSeq(runtimeVariables + " " + host.OuterUIDVariable) {
		if value, set := os.LookupEnv(name); set {
			environment = append(environment, name+"="+value)
		}
	}
	return environment
}
