// Package durable writes files that are whole or absent after any crash.
package durable

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/hutch/hutch/internal/dirfd"
)

// Write lets fill write a new file, and then puts that in place of path. It has no name until it is whole.
func Write(path string, mode os.FileMode, fill func(*os.File) error) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	err = dirfd.PutSyncedFile(int(folder.Fd()), filepath.Base(path), uint32(mode), fill)
	if errno, bare := err.(syscall.Errno); bare { //nolint:errorlint // Only a bare one lacks the path.
		return &os.PathError{Op: "write", Path: path, Err: errno}
	} else if err != nil {
		return err
	}
	return folder.Sync()
}

// Sync waits until a file's content, or a folder's entries, are on disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
