package linger

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/host"
)

// controlSocket answers also while the worker is busy, and to any hutch binary.
const controlSocket = "control"

// A slot is the open folder of one worker. Nothing can be made in one that was removed, so two never share a name.
type slot struct{ *os.File }

func poolDir() (string, error) {
	home, err := host.Home("")
	return filepath.Join(home, poolFolder), err
}

func openSlot(path string) (slot, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	return slot{folder}, err
}

// eachSlot visits those of every pool in a folder.
func eachSlot(dir string, visit func(slot) error) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if s, gone := openSlot(filepath.Join(dir, entry.Name())); gone == nil {
			err = errors.Join(err, visit(s), s.Close())
		}
	}
	return err
}

// address is short, however long the path of $HUTCH_HOME is.
func (s slot) address(socket string) string {
	return dirfd.Path(s.Fd()) + "/" + socket
}

func (s slot) tryLock() bool { return unix.Flock(int(s.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil }

func (s slot) dial() (*net.UnixConn, error) {
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: s.address(controlSocket)})
}

func isNoWorker(err error) bool {
	return errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.ENOENT)
}

func (s slot) isVacant() bool {
	conn, err := s.dial()
	if err == nil {
		_ = conn.Close()
	}
	return isNoWorker(err)
}

// claim locks a slot that has no worker. It looks first, since the lock would turn a live worker's callers away.
func (s slot) claim() bool { return s.isVacant() && s.tryLock() && s.isVacant() }

func (s slot) listen(socket string, backlog int) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	listener := os.NewFile(uintptr(fd), socket)
	if err = unix.Bind(fd, &unix.SockaddrUnix{Name: s.address(socket)}); err == nil {
		err = unix.Listen(fd, backlog)
	}
	if err != nil {
		return nil, errors.Join(&os.PathError{Op: "listen in", Path: s.Name(), Err: err}, listener.Close())
	}
	return listener, nil
}

// remove is for the slot's worker, and for one who has claimed it. What it fails to remove, a later call does.
func (s slot) remove() {
	_ = os.Remove(s.address(callSocket))
	_ = os.Remove(s.address(controlSocket))
	_ = unix.Rmdir(s.Name())
}

// sweep removes the slots of dead workers.
func sweep(dir string) error {
	return eachSlot(dir, func(s slot) error {
		if s.claim() {
			s.remove()
		}
		return nil
	})
}

// isOwnUser holds also for an ordinary user, who is root of the worker's namespace. No sandbox has that id.
func isOwnUser(conn *net.UnixConn) bool {
	peer := peerOf(conn)
	return peer != nil && int(peer.Uid) == os.Geteuid()
}

// isMoreConfinedThanPeer holds for a worker whose first caller was under Landlock, which then hides a freer process's binary.
// An ordinary user's worker can inspect no caller, but their hutch does not run under Landlock, which needs no_new_privs.
func isMoreConfinedThanPeer(conn *net.UnixConn) bool {
	peer := peerOf(conn)
	return peer != nil && !host.Rootless() && errors.Is(unix.Access(fmt.Sprintf("/proc/%d/exe", peer.Pid), unix.F_OK), unix.EACCES)
}

func peerOf(conn *net.UnixConn) (peer *unix.Ucred) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if found, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				peer = found
			}
		})
	}
	return peer
}
