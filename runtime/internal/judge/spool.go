package judge

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/rootfs/overlay"
)

// The files of a spool.
const inputFile, outputFile, answerFile = "input", "output", "answer"

// A spool is a folder on the host's disk with copies of the present case's files. Validators have it mounted.
type spool struct {
	// parent is swept if hutch is killed.
	parent string
	// dir is made when it is first needed, and has no link in its path. tree is a read-only mount of it.
	dir  string
	tree *os.File
}

func (s *spool) make() (err error) {
	if s.dir != "" {
		return nil
	}
	parent, err := filepath.EvalSymlinks(s.parent)
	if err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp(parent, "case"); err != nil {
		return err
	}
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	s.tree, _, err = overlay.HostTree(dir, 0, 0, false)
	return errors.Join(err, dir.Chmod(0o755)) // Where its owner cannot be mapped, validators read it as others.
}

// create replaces a file, so that a sandbox which still holds the last one sees nothing of the next case.
func (s *spool) create(name string, limit int64) (*cappedFile, error) {
	if err := s.make(); err != nil {
		return nil, err
	}
	path := filepath.Join(s.dir, name)
	_ = os.Remove(path) // If it is still there, it cannot be made.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return nil, err
	}
	if err := file.Chmod(0o444); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &cappedFile{file: file, room: limit}, nil
}

func (s *spool) write(name string, content io.Reader) error {
	made, err := s.create(name, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(made.file, content)
	return errors.Join(err, made.Close())
}

// open returns a file for a program's stdin, which it can size, seek and map. Through the mount, the descriptor can be
// opened again only to read, and tells no path of the host.
func (s *spool) open(name string) (*os.File, error) {
	fd, err := unix.Openat(int(s.tree.Fd()), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: filepath.Join(s.dir, name), Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (s *spool) remove() error {
	_ = s.tree.Close()
	return os.RemoveAll(s.dir)
}

// A cappedFile takes what a program writes, up to a limit. It never refuses a write, so that the program runs on.
type cappedFile struct {
	file       *os.File
	room       int64
	overflowed bool
	failure    error
}

func (f *cappedFile) Write(data []byte) (int, error) {
	f.overflowed = f.overflowed || int64(len(data)) > f.room
	if !f.overflowed && f.failure == nil {
		_, f.failure = f.file.Write(data)
		f.room -= int64(len(data))
	}
	return len(data), nil
}

func (f *cappedFile) Close() error { return f.file.Close() }
