// Package durable writes files that are whole or absent after any crash.
package durable

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// Write lets fill write a new file, and then puts that in place of path.
func Write(path string, mode os.FileMode, fill func(*os.File) error) error {
	dir := filepath.Dir(path)
	file, err := os.OpenFile(filepath.Join(dir, ".hutch-"+rand.Text()+".tmp"), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return Sync(dir)
}

// Sync waits until a file's content, or a folder's entries, are on disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
