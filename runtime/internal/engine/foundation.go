package engine

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/undo"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/job"
)

// A foundation is what sandboxes of one image stand on: the image's mounted layers, a cgroup and one container.
type foundation struct {
	image   *images.Image
	dir     *runDir
	cgroups *cgroup.Host
	// group holds no process. The guest's group and those of the steps are its children.
	group *cgroup.Group
	stage *overlay.Stage
	// shared is the folder that sandboxes see, read-only, as container.SharedDir.
	shared     *os.File
	sharedPath string
	container  *container.Container
	names      atomic.Int64
	undo       undo.Stack
}

func acquireImage(home, name string) (*images.Image, error) {
	store, err := images.Open(home)
	if err != nil {
		return nil, err
	}
	image, err := store.Acquire(name)
	if errors.Is(err, images.ErrMissing) {
		return nil, job.Invalid("image_missing", "%v", err)
	}
	return image, err
}

// newFoundation takes over the image. Its container is not started yet.
func newFoundation(home string, image *images.Image) (_ *foundation, err error) {
	f := &foundation{image: image}
	f.undo.Add(image.Close)
	defer f.undo.RunOnError(&err)
	if err := host.CheckIDs(); err != nil {
		return nil, unfit(err)
	}
	if f.cgroups, err = cgroup.Find(); err != nil {
		return nil, unfit(err)
	}
	_ = Sweep(home) // What another sandbox left is no reason to refuse this one.
	if f.dir, err = newRunDir(home, f.cgroups); err != nil {
		return nil, err
	}
	f.undo.Add(f.dir.remove)
	if f.group, err = f.cgroups.New(f.dir.cgroupName()); err != nil {
		return nil, unfit(err)
	}
	f.cgroups.ExpectMove()
	if len(image.Layers) == 0 {
		if image.Layers, err = f.dir.emptyLayer(); err != nil {
			return nil, err
		}
	}
	if f.stage, err = overlay.NewStage(image.Layers); err != nil {
		return nil, unfit(err)
	}
	f.undo.Add(f.stage.Close)
	if f.sharedPath, f.shared, err = f.stage.Folder(); err != nil {
		return nil, err
	}
	if err := f.stage.Do(f.shareDrivers); err != nil {
		return nil, err
	}
	return f, f.stage.Amend(furnish)
}

func (f *foundation) shareDrivers() error {
	for _, files := range []fs.FS{languages.Drivers(), templateFiles} {
		if err := os.CopyFS(f.sharedPath, files); err != nil {
			return err
		}
	}
	return nil
}

// start starts the container on root, which must outlast it.
func (f *foundation) start(root *overlay.Root, shmBytes int64) error {
	err := f.stage.Do(func() (err error) {
		f.container, err = container.Start(container.Config{
			StateDir: f.dir.path, Root: root.Path, Shared: f.sharedPath, CgroupPath: f.group.ContainerPath("guest"), ShmBytes: shmBytes,
		})
		return err
	})
	if err == nil {
		f.undo.Add(f.container.Close)
	}
	return err
}

// newName returns a name that no other group or folder of this foundation has.
func (f *foundation) newName(kind string) string {
	return kind + "-" + strconv.FormatInt(f.names.Add(1), 10)
}

func (f *foundation) Close() error { return f.undo.Run() }

// hostError gives an error the reason host_unfit, and keeps its cause within reach.
type hostError struct{ cause error }

func unfit(err error) error { return hostError{err} }

func (e hostError) Error() string { return e.cause.Error() }

func (e hostError) Unwrap() []error {
	return []error{&job.Error{Status: job.SandboxError, Reason: "host_unfit", Message: e.cause.Error()}, e.cause}
}
