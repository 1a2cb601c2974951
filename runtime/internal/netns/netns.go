// Package netns lets the host make sockets inside a sandbox's network namespace.
package netns

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Namespace is an open network namespace.
type Namespace struct{ File *os.File }

// Do runs f inside the namespace. A socket stays in the namespace in which it was made, whichever thread uses it later.
func (n Namespace) Do(f func() error) error {
	done := make(chan error, 1)
	go func() {
		// Never unlocked, so the thread ends here: without root it could not return to the host's namespace.
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread cannot end, and is what /proc/self shows. While it is held here, another must be chosen.
			defer runtime.UnlockOSThread()
			done <- n.Do(f)
			return
		}
		err := n.enter()
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}

// enter holds the descriptor during the call, so that closing the file cannot make its number mean another namespace.
func (n Namespace) enter() error {
	raw, err := n.File.SyscallConn()
	if err != nil {
		return err
	}
	var entered error
	if err := raw.Control(func(fd uintptr) { entered = unix.Setns(int(fd), unix.CLONE_NEWNET) }); err != nil {
		return err
	}
	return os.NewSyscallError("setns", entered)
}
