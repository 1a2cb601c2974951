package instance

import (
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/machine"
)

// machineDir is in the shared folder.
const machineDir = "machine/"

// showMachine returns the mounts that show a sandbox its machine. Sandboxes that have another keep theirs, unless
// inPlace is set.
func (b *Base) showMachine(wanted machine.Machine, inPlace bool) ([]guest.Action, error) {
	if wanted == b.machine {
		return b.machineMounts, nil
	}
	shared := int(b.Shared.Fd())
	_ = unix.Mkdirat(shared, machineDir, 0o755) // If it is not there after this, the files fail.
	b.machine, b.machineMounts = machine.Machine{}, nil
	failure := unix.Fchmodat(shared, machineDir, 0o755, 0)
	for target, content := range wanted.Files() {
		name := machineDir + path.Base(target)
		if !inPlace {
			_ = unix.Unlinkat(shared, name, 0)
		}
		fd, err := unix.Openat(shared, name, unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC|unix.O_CLOEXEC, 0o444)
		if err != nil {
			return nil, os.NewSyscallError("open", err)
		}
		_, err = unix.Write(fd, []byte(content))
		failure = errors.Join(failure, err, unix.Fchmod(fd, 0o444), unix.Close(fd))
		b.machineMounts = append(b.machineMounts, guest.Action{Kind: guest.Mount, Source: container.SharedDir + "/" + name, Target: target, Flags: unix.MS_BIND})
	}
	if failure == nil {
		b.machine = wanted
	}
	return b.machineMounts, failure
}

// SetLimits makes room for a step under the shared limits that need not be fixed, in a sandbox that is no clone. They
// never fall below the Spec's, on which other processes count.
func (i *Instance) SetLimits(cpus float64, pids int) error {
	_, err := i.Base.showMachine(machine.For(cpus, i.Spec.Limits.Memory), true)
	return errors.Join(err, i.Processes.shared.Update(max(cpus, i.Spec.Limits.CPUs), max(pids, i.Spec.Limits.Pids)))
}
