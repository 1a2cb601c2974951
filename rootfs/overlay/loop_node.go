package overlay

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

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
