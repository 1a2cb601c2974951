// Package procfs reads the small files that the kernel makes up, under /proc and in cgroups.
package procfs

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// ReadFile takes a third of the system calls that os.ReadFile does.
func ReadFile(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var (
		content strings.Builder
		buffer  [4096]byte
	)
	for {
		size, err := unix.Read(fd, buffer[:])
		if size <= 0 && !errors.Is(err, unix.EINTR) {
			return content.String(), os.NewSyscallError("read "+path, err)
		}
		content.Write(buffer[:max(size, 0)])
	}
}

// Read returns a file of a process, such as "status".
func Read(pid int, name string) (string, error) {
	return ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
}

// Field returns a value in a process's status, or "missing", since some are empty. The kernel escapes line ends in its name.
func Field(status, name string) string {
	_, rest, found := strings.Cut(status, "\n"+name+":")
	if !found {
		return "missing"
	}
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// StatusField is [Field] of a process's status as it is now. One that has gone has none.
func StatusField(pid int, name string) string {
	status, _ := Read(pid, "status")
	return Field(status, name)
}
