// Package xattr reads the extended attributes of open files, also of those opened with O_PATH.
package xattr

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
)

// largest is the kernel's limit on a value, and on a list of names.
const largest = 64 << 10

// Names lists a file's attributes. A file system that cannot keep any has none.
func Names(fd int) ([]string, error) {
	list, err := read(func(buffer []byte) (int, error) { return unix.Listxattr(dirfd.Path(fd), buffer) })
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 }), err
}

// Value reads one attribute.
func Value(fd int, name string) ([]byte, error) {
	return read(func(buffer []byte) (int, error) { return unix.Getxattr(dirfd.Path(fd), name, buffer) })
}

// read does not ask for the size first, since a job could change that meanwhile.
func read(fill func([]byte) (int, error)) ([]byte, error) {
	buffer := make([]byte, 256)
	size, err := fill(buffer)
	if errors.Is(err, unix.ERANGE) {
		buffer = make([]byte, largest)
		size, err = fill(buffer)
	}
	return buffer[:max(size, 0)], err
}
