package container

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/procfs"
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
	mappings, err := procfs.Read(pid, "maps")
	return strings.Contains(mappings, " rw-s ") || strings.Contains(mappings, " rwxs "), err
}
