package container

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Namespaces identifies those of a process, by names such as "net".
type Namespaces map[string]string

func namespacesOf(pid int, names ...string) (Namespaces, error) {
	found := Namespaces{}
	for _, name := range names {
		link, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, name))
		if err != nil {
			return nil, err
		}
		found[name] = link
	}
	return found, nil
}

// OpenNamespace opens one of a process's namespaces, such as "net".
func OpenNamespace(pid int, name string) (*os.File, error) {
	path := fmt.Sprintf("/proc/%d/ns/%s", pid, name)
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// SharesMemory reports whether a process has a mapping through which its forks could write to each other.
func SharesMemory(pid int) (bool, error) {
	mappings, err := readProc(pid, "maps")
	return strings.Contains(mappings, " rw-s ") || strings.Contains(mappings, " rwxs "), err
}

// readProc takes a third of the system calls that os.ReadFile does.
func readProc(pid int, name string) (string, error) {
	path := fmt.Sprintf("/proc/%d/%s", pid, name)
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

func statusField(status, name string) string {
	_, rest, found := strings.Cut(status, "\n"+name+":")
	if !found {
		return "missing"
	}
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
