package instance

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/inputs"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/job"
)

// Files is the sandbox's root, without its mounts.
func (i *Instance) Files() inroot.Root { return inroot.Root{Dir: i.Root.Dir} }

// Writer writes to Files as that account.
func (i *Instance) Writer(as Account) inputs.Writer {
	return inputs.Writer{Root: i.Files(), UID: as.UID, GID: as.GID, Home: i.Spec.Home, Mounts: i.Spec.Mounts}
}

// Mounted reports whether one of the mounts covers path.
func (i *Instance) Mounted(path string) bool {
	return slices.ContainsFunc(i.Spec.Mounts, func(mount job.Mount) bool { return Within(path, mount.Path) })
}

// Within reports whether path is dir or lies below it.
func Within(path, dir string) bool {
	dir = filepath.Clean(dir)
	return dir == "/" || strings.HasPrefix(path+"/", dir+"/")
}

// inside calls use with the tree in which a process would find path: the root, or that with its mounts.
func (i *Instance) inside(path string, use func(inroot.Root)) {
	if !i.Mounted(path) {
		use(i.Files())
	} else if root, err := i.openMountedRoot(); err == nil {
		use(inroot.Root{Dir: root})
		_ = root.Close()
	}
}

func (i *Instance) openMountedRoot() (*os.File, error) {
	return os.OpenFile(fmt.Sprintf("/proc/%d/root", i.Guest.PID), unix.O_PATH, 0)
}

// Exists looks into the mounts too.
func (i *Instance) Exists(path string) (exists bool) {
	i.inside(path, func(t inroot.Root) { exists = t.Exists(path) })
	return exists
}

// Sub shows the folders and regular files below dir, as a process finds them.
func (i *Instance) Sub(dir string) fs.FS { return subFS{i, dir} }

type subFS struct {
	sandbox *Instance
	dir     string
}

func (s subFS) Open(name string) (file fs.File, err error) {
	path := filepath.Join(s.dir, name)
	err = &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	s.sandbox.inside(path, func(t inroot.Root) {
		if stat, _ := t.Stat(path); stat.Mode&unix.S_IFMT == unix.S_IFREG || stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			file, err = t.Open(path, unix.O_RDONLY|unix.O_NONBLOCK)
		}
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}
