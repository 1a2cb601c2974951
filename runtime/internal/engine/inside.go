package engine

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/inroot"
)

// inside calls use with the tree in which the job would find path: its root, or that with its mounts.
func (s *Sandbox) inside(path string, use func(inroot.Root)) {
	if !s.mounted(path) {
		use(s.files())
	} else if root, err := os.OpenFile(fmt.Sprintf("/proc/%d/root", s.guest.PID), unix.O_PATH, 0); err == nil {
		use(inroot.Root{Dir: root})
		_ = root.Close()
	}
}

func (s *Sandbox) existsInside(path string) (exists bool) {
	s.inside(path, func(t inroot.Root) { exists = t.Exists(path) })
	return exists
}

// workdirFiles shows a language the job's folders and regular files.
type workdirFiles struct {
	sandbox *Sandbox
	workdir string
}

func (w workdirFiles) Open(name string) (file fs.File, err error) {
	path := filepath.Join(w.workdir, name)
	err = &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	w.sandbox.inside(path, func(t inroot.Root) {
		if stat, _ := t.Stat(path); stat.Mode&unix.S_IFMT == unix.S_IFREG || stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			file, err = t.Open(path, unix.O_RDONLY|unix.O_NONBLOCK)
		}
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}
