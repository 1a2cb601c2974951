package overlay

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/undo"
)

// Root is one mounted overlay.
type Root struct {
	// Path holds within [Stage.Do].
	Path string
	// Dir is the overlay's root, without anything that a sandbox mounts on it. Upper is its upper dir.
	Dir, Upper *os.File
	// Doubtful is set by the Mount that recovers from lost writes.
	Doubtful Doubtful

	stage   *Stage
	name    string
	below   []layer
	scratch Scratch
	// lost is set once a write is known to have been lost.
	lost atomic.Bool
	undo undo.Stack
}

// Mount makes an overlay of the image with scratch on top. If base is not nil, what it wrote lies between the two.
func (s *Stage) Mount(scratch Scratch, base *Root) (_ *Root, err error) {
	r := &Root{stage: s, name: s.newName(), below: s.layers, scratch: scratch}
	r.lost.Store(scratch.hasLostWrites())
	r.Path = stageDir + "/" + r.name + "/root"
	if base != nil {
		r.below = base.asLayers()
	}
	mountScratch, release, err := scratch.prepare(&r.undo)
	if err != nil {
		return nil, err
	}
	defer release()
	defer r.undo.RunOnError(&err)
	if err := s.Do(func() error { return r.mount(mountScratch) }); err != nil {
		if scratch.Keep && !scratch.hostHasRoom() {
			err = fmt.Errorf("%w: %w", errLostWrites, err)
		}
		return nil, err
	}
	if scratch.Keep {
		if err := r.recoverKept(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Root) mount(mountScratch func(target string) error) (err error) {
	if err := unix.Mkdir(r.name, 0o755); err != nil {
		return os.NewSyscallError("mkdir", err)
	}
	if err := mountScratch(r.name); err != nil {
		return errors.Join(err, unix.Rmdir(r.name))
	}
	r.undo.Add(func() error {
		return r.stage.Do(func() error { return errors.Join(unix.Unmount(r.name, unix.MNT_DETACH), unix.Rmdir(r.name)) })
	})
	upper, work := r.name+"/upper", r.name+"/work"
	for _, dir := range []string{upper, work, r.Path} {
		if err := unix.Mkdir(dir, 0o755); err != nil && !errors.Is(err, unix.EEXIST) {
			return &os.PathError{Op: "mkdir", Path: dir, Err: err}
		}
	}
	if err := os.Lchown(upper, host.SandboxIDBase(), host.SandboxIDBase()); err != nil {
		return err
	}
	if r.Upper, err = openDir(upper); err != nil {
		return err
	}
	r.undo.Add(r.Upper.Close)

	lowers := make([]string, len(r.below))
	for i, layer := range r.below {
		lowers[i] = layer.name
	}
	// With these two, whatever the host's defaults, each changed file is whole in the upper.
	options := fmt.Sprintf("metacopy=off,index=off,upperdir=%s,workdir=%s,lowerdir=%s", upper, work, strings.Join(lowers, ":"))
	if host.Rootless() {
		options += ",userxattr,redirect_dir=nofollow" // The kernel lets only root rename a folder of a lower layer.
	} else {
		options += ",redirect_dir=on"
	}
	if err := mount("overlay", r.Path, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("%w: hutch needs the overlay module, and Linux 5.10 for root or 5.15 for an ordinary user", err)
	}
	if r.Dir, err = openDir(r.Path); err != nil {
		return err
	}
	r.undo.Add(func() error { _ = r.Dir.Close(); return nil }) // Seal may have closed it.
	return nil
}

// Lowers returns the layers below the upper dir, top first.
func (r *Root) Lowers() []*os.File {
	dirs := make([]*os.File, len(r.below))
	for i, layer := range r.below {
		dirs[i] = layer.dir
	}
	return dirs
}

func (r *Root) asLayers() []layer { return append([]layer{{r.name + "/upper", r.Upper}}, r.below...) }

// Tree returns a detached copy of the mount, for a sandbox to attach in its own namespace.
func (r *Root) Tree() (tree *os.File, err error) {
	err = r.stage.Do(func() error {
		tree, err = cloneTree(r.Dir, 0)
		return err
	})
	return tree, err
}

// Seal unmounts the overlay but keeps its upper dir, so that it can be the base of others.
func (r *Root) Seal() error {
	return errors.Join(r.Dir.Close(), r.stage.Do(func() error { return unix.Unmount(r.Path, unix.MNT_DETACH) }))
}

// Room returns how many bytes the scratch can still take, which is none once it has no inode left.
func (r *Root) Room() int64 {
	var fs unix.Statfs_t
	switch {
	case unix.Fstatfs(int(r.Upper.Fd()), &fs) != nil:
		return math.MaxInt64
	case fs.Ffree == 0 && fs.Files > 0:
		return 0
	}
	return int64(fs.Bavail) * fs.Bsize
}

// Close unmounts the overlay and its scratch. They last until no sandbox uses them.
func (r *Root) Close() error { return r.undo.Run() }
