package instance

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/job"
)

// OpenTerminal makes a pseudo-terminal in the sandbox's own /dev/pts, and gives the slave to a user.
func (i *Instance) OpenTerminal(uid int) (master, slave *os.File, err error) {
	fd, err := i.openMaster()
	if errors.Is(err, unix.ENOSPC) {
		return nil, nil, job.Invalid("too_many_terminals", "the sandbox, or the host, has no free terminal: end a process that holds one")
	} else if err != nil {
		return nil, nil, fmt.Errorf("open a terminal in the sandbox: %w", err)
	}
	master = os.NewFile(uintptr(fd), "terminal")
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
		return nil, nil, errors.Join(os.NewSyscallError("unlock a terminal", err), master.Close())
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		return nil, nil, errors.Join(os.NewSyscallError("open a terminal's slave", errno), master.Close())
	}
	slave = os.NewFile(peer, "terminal")
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err == nil {
		modes.Iflag |= unix.IUTF8 // Backspace then takes back a whole character.
		err = errors.Join(unix.IoctlSetTermios(fd, unix.TCSETS, modes), slave.Chown(host.SandboxIDBase()+uid, -1))
	}
	if err != nil {
		return nil, nil, errors.Join(err, master.Close(), slave.Close())
	}
	return master, slave, nil
}

func (i *Instance) openMaster() (int, error) {
	root, err := i.openMountedRoot()
	if err != nil {
		return -1, err
	}
	defer root.Close()
	// No job can make a device, and the ioctls that follow refuse any other file.
	return dirfd.Open(int(root.Fd()), "dev/pts/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK)
}
