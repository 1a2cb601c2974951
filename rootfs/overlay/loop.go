package overlay

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/host"
)

// attachLoop returns a device that frees itself once it is closed and unmounted.
func attachLoop(disk *os.File) (*os.File, error) {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, err
	}
	defer control.Close()
	config := unix.LoopConfig{Fd: uint32(disk.Fd()), Size: 4096, Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	// Without direct I/O each page is cached twice, and both times against the job's memory. The kernel believes that any
	// file of an overlay can do it, as in a container, and then fails each read if the layer beneath cannot.
	if direct, err := os.OpenFile(dirfd.Path(disk.Fd()), os.O_RDONLY|unix.O_DIRECT, 0); err == nil {
		_ = direct.Close()
		config.Info.Flags |= unix.LO_FLAGS_DIRECT_IO
	}
	for {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, err
		}
		device, err := openLoop(number)
		if errors.Is(err, unix.ENXIO) {
			continue // Its last user is just letting go.
		}
		if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(int(device.Fd()), &config); err == nil {
			return device, nil
		}
		_ = device.Close()
		// Another process may have taken the device since it was free.
		if !errors.Is(err, unix.EBUSY) {
			return nil, err
		}
	}
}

// openLoop makes the device's node if need be, since a container's /dev has at most those that were there at its start.
func openLoop(number int) (*os.File, error) {
	path := fmt.Sprint("/dev/loop", number)
	if device, err := os.OpenFile(path, os.O_RDWR, 0); !errors.Is(err, os.ErrNotExist) {
		return device, err
	}
	// The minor number is the device's own only on hosts whose loop devices have no partitions.
	numbers, err := os.ReadFile(fmt.Sprintf("/sys/block/loop%d/dev", number))
	if err != nil {
		return nil, err
	}
	var major, minor uint32
	if _, err := fmt.Sscanf(string(numbers), "%d:%d", &major, &minor); err != nil {
		return nil, err
	}
	if err := unix.Mknod(path, unix.S_IFBLK|0o600, int(unix.Mkdev(major, minor))); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, &os.PathError{Op: "mknod", Path: path, Err: err}
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// loopRemedy is what gives hutch loop devices.
func loopRemedy() string {
	if host.InContainer() {
		return "start the container with --cap-add MKNOD --device /dev/loop-control --device-cgroup-rule 'b 7:* rwm'"
	}
	return "load the loop module"
}
