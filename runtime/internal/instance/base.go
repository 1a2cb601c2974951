package instance

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/undo"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/internal/machine"
	"github.com/hutch/hutch/runtime/job"
)

// Base is what the sandboxes of one image share: the image's mounted layers, a cgroup and one container.
type Base struct {
	Image     *images.Image
	Cgroups   *cgroup.Host
	Container *container.Container
	// Shared is the folder that sandboxes see, read-only, as container.SharedDir.
	Shared     *os.File
	sharedPath string
	dir        *runDir
	// group holds no process. The guest's group and those of the processes are its children.
	group   *cgroup.Group
	stage   *overlay.Stage
	cloning sync.Mutex
	// machine is the one that machineMounts show.
	machine       machine.Machine
	machineMounts []guest.Action
	names         atomic.Int64
	undo          undo.Stack
}

// AcquireImage holds an image until it is closed.
func AcquireImage(home, name string) (*images.Image, error) {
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

// NewBase takes over the image, and copies the shared files into Shared. Its container is not started yet.
func NewBase(home string, image *images.Image, additions Additions, shared ...fs.FS) (_ *Base, err error) {
	b := &Base{Image: image}
	b.undo.Add(image.Close)
	defer b.undo.RunOnError(&err)
	if err := host.CheckIDs(); err != nil {
		return nil, unfit(err)
	}
	if b.Cgroups, err = cgroup.Find(); err != nil {
		return nil, unfit(err)
	}
	_ = Sweep(home) // What another sandbox left is no reason to refuse this one.
	if b.dir, err = newRunDir(home, b.Cgroups); err != nil {
		return nil, err
	}
	b.undo.Add(b.dir.remove)
	if b.group, err = b.Cgroups.New(b.dir.cgroupName()); err != nil {
		return nil, unfit(err)
	}
	b.Cgroups.ExpectMove()
	shifted := image.ShiftedLayer
	if len(image.Layers) == 0 {
		shifted = func(empty string) (string, error) { return empty, nil }
		if image.Layers, err = b.dir.emptyLayer(); err != nil {
			return nil, err
		}
	}
	if b.stage, err = overlay.NewStage(image.Layers, shifted); err != nil {
		return nil, unfit(err)
	}
	b.undo.Add(b.stage.Close)
	if b.sharedPath, b.Shared, err = b.stage.Folder(); err != nil {
		return nil, err
	}
	if err := b.stage.Do(func() error { return os.Mkdir(filepath.Join(b.sharedPath, container.EmptyFolder), 0o755) }); err != nil {
		return nil, err
	}
	for _, files := range shared {
		if err := b.stage.Do(func() error { return os.CopyFS(b.sharedPath, files) }); err != nil {
			return nil, err
		}
	}
	return b, b.stage.Amend(func(root *os.File) error {
		linkJavaStores(inroot.Root{Dir: root}, image.Env)
		return addSystemFiles(inroot.Root{Dir: root}, image.Digest, additions)
	})
}

// StartTemplate starts the container on a root of its own, for Clone.
func (b *Base) StartTemplate(diskBytes, shmBytes int64) error {
	root, err := b.stage.Mount(overlay.Scratch{Bytes: diskBytes}, nil)
	if err != nil {
		return err
	}
	b.undo.Add(root.Close)
	if err := b.start(root, shmBytes, nil); err != nil {
		return err
	}
	return b.Container.PrepareClones()
}

// start starts the container on root, which must outlast it.
func (b *Base) start(root *overlay.Root, shmBytes int64, mounts []guest.Action) error {
	err := b.stage.Do(func() (err error) {
		b.Container, err = container.Start(container.Config{
			StateDir: b.dir.path, Root: root.Path, Shared: b.sharedPath, CgroupPath: b.group.ContainerPath("guest"), ShmBytes: shmBytes, Mounts: mounts,
		})
		return err
	})
	if err == nil {
		b.undo.Add(b.Container.Close)
	}
	return err
}

// Share adds a file to the folder that sandboxes see as container.SharedDir.
func (b *Base) Share(name string, content []byte) error {
	return b.stage.Do(func() error { return os.WriteFile(filepath.Join(b.sharedPath, name), content, 0o444) })
}

// Dir is a folder on disk that goes with the Base.
func (b *Base) Dir() string { return b.dir.path }

// NewGroup makes a cgroup beside the guest's.
func (b *Base) NewGroup(kind string, limits cgroup.Limits) (*cgroup.Group, error) {
	return b.group.New(b.newName(kind), limits)
}

// newName returns a name that no other group of this Base has.
func (b *Base) newName(kind string) string {
	return kind + "-" + strconv.FormatInt(b.names.Add(1), 10)
}

// Close removes all of it. Its clones must be closed first.
func (b *Base) Close() error { return b.undo.Run() }

// hostError gives an error the reason host_unfit, and keeps its cause within reach.
type hostError struct{ cause error }

func unfit(err error) error { return hostError{err} }

func (e hostError) Error() string { return e.cause.Error() }

func (e hostError) Unwrap() []error {
	return []error{&job.Error{Status: job.SandboxError, Reason: "host_unfit", Message: e.cause.Error()}, e.cause}
}
