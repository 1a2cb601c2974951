// Package overlay mounts the root file systems of sandboxes: an image's layers, under an upper dir with a quota.
//
// Every mount is made on a [Stage], in a mount namespace that ends with the process, so a kill leaves none behind.
package overlay

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/undo"
)

// stageDir is covered with a tmpfs in the stage's namespace. Every host has it, nothing that starts a container needs
// it, and a sandbox's root may search its parents, which is not so for the state directory.
const stageDir = "/dev/pts"

// Stage is a thread with a mount namespace of its own, in which one image's layers are mounted.
type Stage struct {
	calls  chan func()
	layers []layer // top first
	names  atomic.Int64
	undo   undo.Stack
}

type layer struct {
	// name is relative to stageDir, so that the mount's options are short and tell nothing of the host.
	name string
	dir  *os.File
}

// NewStage mounts layers, given top first, with their owners shifted to a sandbox's ids. Where a mount cannot do that,
// it asks shifted for the path of a copy that has those owners.
func NewStage(layers []string, shifted func(layer string) (string, error)) (_ *Stage, err error) {
	s := &Stage{calls: make(chan func())}
	go s.serve()
	s.undo.Add(func() error { close(s.calls); return nil })
	defer s.undo.RunOnError(&err)
	if err := s.Do(enterNamespace); err != nil {
		return nil, err
	}
	// The thread's own end comes later, and a loop device is free only after that.
	s.undo.Add(func() error { return s.Do(func() error { return unix.Unmount(stageDir, unix.MNT_DETACH) }) })
	for _, path := range layers {
		if err := s.mountLayer(path, shifted); err != nil {
			return nil, fmt.Errorf("mount the image's layer %s: %w", path, err)
		}
	}
	return s, nil
}

// serve never unlocks its thread, so that Go ends the thread with it and runs nothing else there.
func (s *Stage) serve() {
	runtime.LockOSThread()
	if unix.Gettid() == os.Getpid() {
		// The main thread never ends, and /proc/self shows its namespace. While it is held, serve gets another.
		elsewhere := make(chan struct{})
		go s.serve()
		s.calls <- func() { close(elsewhere) }
		<-elsewhere
		runtime.UnlockOSThread()
		return
	}
	for call := range s.calls {
		call()
	}
}

// Do runs call on the stage's thread, where the paths of its mounts can be used.
func (s *Stage) Do(call func() error) error {
	done := make(chan error, 1)
	s.calls <- func() { done <- call() }
	return <-done
}

// Folder makes an empty folder in memory. It returns the path, which holds within [Stage.Do], and a handle.
func (s *Stage) Folder() (path string, dir *os.File, err error) {
	path = stageDir + "/" + s.newName()
	err = s.Do(func() error {
		if err := os.Mkdir(path, 0o755); err != nil {
			return err
		}
		dir, err = openDir(path)
		return err
	})
	if err == nil {
		s.undo.Add(dir.Close)
	}
	return path, dir, err
}

// Amend lets change alter the image, and keeps that as a new top layer of every later [Root].
func (s *Stage) Amend(change func(root *os.File) error) error {
	root, err := s.Mount(Scratch{Bytes: 16 << 20}, nil)
	if err != nil {
		return err
	}
	s.undo.Add(root.Close)
	if err := errors.Join(change(root.Dir), root.Seal()); err != nil {
		return err
	}
	s.layers = root.asLayers()
	return nil
}

// AddLayers puts folders, given top first, on top of every later [Root]. Their owners must be a sandbox's already.
func (s *Stage) AddLayers(paths []string) error {
	for _, path := range slices.Backward(paths) {
		dir, err := openDir(path)
		if err != nil {
			return err
		}
		s.undo.Add(dir.Close)
		name := s.newName()
		if err := s.Do(func() error { return os.Symlink(path, name) }); err != nil {
			return err
		}
		s.layers = append([]layer{{name, dir}}, s.layers...)
	}
	return nil
}

// Close unmounts everything. What a sandbox still uses goes when that ends.
func (s *Stage) Close() error { return s.undo.Run() }

func (s *Stage) newName() string { return strconv.FormatInt(s.names.Add(1), 10) }

func enterNamespace() error {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_FS); err != nil {
		return fmt.Errorf("make a mount namespace: %w: hutch needs CAP_SYS_ADMIN, which a container has only if it is privileged", err)
	}
	unix.Umask(0)
	// As a slave the namespace passes nothing to the host, and holds on to nothing that the host unmounts.
	if err := mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	if err := mount("tmpfs", stageDir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
		return err
	}
	return os.Chdir(stageDir)
}

// mountLayer keeps the layer's own folder for Lowers, so that what reads it finds the same on every host.
func (s *Stage) mountLayer(path string, shifted func(string) (string, error)) error {
	name := s.newName()
	err := s.Do(func() error {
		source, err := openDir(path)
		if err != nil {
			return err
		}
		s.undo.Add(source.Close)
		s.layers = append(s.layers, layer{name, source})
		tree, err := mappedTree(source)
		if err != nil {
			return err
		}
		defer tree.Close()
		if err := os.Mkdir(name, 0o755); err != nil {
			return err
		}
		return attach(tree, name)
	})
	if !errors.Is(err, ErrUnmapped) {
		return err
	}
	if path, err = shifted(path); err != nil {
		return err
	}
	return s.Do(func() error { return os.Symlink(path, name) })
}

func attach(tree *os.File, target string) error {
	return os.NewSyscallError("move_mount", unix.MoveMount(int(tree.Fd()), "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return &os.PathError{Op: "mount " + kind, Path: target, Err: err}
	}
	return nil
}

func openDir(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
}

func cloneTree(at *os.File, flags uint) (*os.File, error) {
	fd, err := unix.OpenTree(int(at.Fd()), "", flags|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	if err != nil {
		return nil, &os.PathError{Op: "open_tree", Path: at.Name(), Err: err}
	}
	return os.NewFile(uintptr(fd), at.Name()), nil
}
