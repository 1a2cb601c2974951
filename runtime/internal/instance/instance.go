// Package instance is one running sandbox: its root, mounts, guest, network and processes. It knows nothing of Jobs,
// Results or languages; hutch's own files for the sandbox come as an [fs.FS].
package instance

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/internal/undo"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/egress"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/machine"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/sudo"
	"github.com/hutch/hutch/runtime/job"
)

// Spec describes a sandbox.
type Spec struct {
	// Image is a name or a digest, or "" for an empty root.
	Home, Image string
	Limits      cgroup.Limits
	Disk        int64
	// AllowMissing names the limits that it may go without.
	AllowMissing []string

	Mounts []job.Mount
	// User is the job's account, which owns what is mounted. With NoSymlinks, a source must have no link in its path.
	User       string
	NoSymlinks bool
	AllowHosts []string
	Egress     egress.Settings
	Sudo       bool
	// ImageAsIs adds only what the kernel and the network need to the image.
	ImageAsIs bool

	// SharedLimits is for processes that outlive their first one: all then share the limits, and can be frozen.
	SharedLimits bool
	// Dir, if set, holds the files, so that they outlive the sandbox.
	Dir string
	// Layers lie between the image and the upper dir, top first. Their owners are shifted as the upper's are.
	Layers []string
	// Restore, if set, is the first to see the mounted root.
	Restore func(*overlay.Root) error
}

// DiskInMemory reports whether the files are few enough, and brief enough, to be held in memory.
func (s Spec) DiskInMemory() bool { return s.Dir == "" && s.Disk <= s.Limits.Memory/2 }

// sharedMemory is the size of /dev/shm. It leaves a session the memory to run the step that empties it.
func (s Spec) sharedMemory() int64 { return s.Limits.Memory / 4 * 3 }

// Shape is all that a clone takes from its Spec before SetUp.
type Shape struct {
	machine machine.Machine
	disk    int64
}

// Shape is equal for Specs that can use each other's clones.
func (s Spec) Shape() Shape { return Shape{machine.For(s.Limits.CPUs, s.Limits.Memory), s.Disk} }

// Instance is one set of namespaces on one overlay.
type Instance struct {
	Spec      Spec
	Base      *Base
	Root      *overlay.Root
	Guest     *guest.Guest
	Network   *egress.Relay
	Processes *Processes
	// Cloned is set for a sandbox that shares its Base. Only that has Namespaces, and may have Fork and SnapshotEnv.
	Cloned     bool
	Namespaces container.Namespaces
	// Fork returns a Launcher that gives just what starting the process would, or nil. Its parent had baseEnv.
	Fork func(spec process.Spec, baseEnv map[string]string) (process.Launcher, error)
	// SnapshotEnv returns variables with which the process starts from a snapshot and then does the same, or nil.
	SnapshotEnv func(spec process.Spec, baseEnv map[string]string) map[string]string

	// DiskWatched is set where the kernel gives no quota, so that hutch has to watch the disk.
	DiskWatched bool
	// Missing lists the limits that it lacks, and Written the paths that hutch itself has written in it.
	Missing, Written []string
	Warnings         []string
	sudo             *sudo.Server
	undo             undo.Stack

	trusting     sync.Mutex
	trusts       atomic.Bool
	trustFolders []string
}

// Open starts a sandbox on a Base of its own.
func Open(spec Spec, shared ...fs.FS) (_ *Instance, err error) {
	image := &images.Image{}
	if spec.Image != "" {
		if image, err = AcquireImage(spec.Home, spec.Image); err != nil {
			return nil, err
		}
	}
	i := &Instance{}
	if i.Base, err = NewBase(spec.Home, image, spec.Additions(), shared...); err != nil {
		return nil, err
	}
	i.undo.Add(i.Base.Close)
	defer i.undo.RunOnError(&err)
	if err := i.Base.stage.AddLayers(spec.Layers); err != nil {
		return nil, err
	}
	if err := i.mountRoot(spec, nil); err != nil {
		return nil, err
	}
	if i.Base.undo.Add(i.Root.Close); spec.Restore != nil {
		if err := spec.Restore(i.Root); err != nil {
			return nil, err
		}
	}
	mounts, err := i.Base.showMachine(spec.Shape().machine, false)
	if err != nil {
		return nil, err
	}
	if err := i.Base.start(i.Root, spec.sharedMemory(), mounts); err != nil {
		return nil, err
	}
	i.Guest = i.Base.Container.Guest
	if err := i.SetUp(spec); err != nil {
		return nil, err
	}
	return i, nil
}

// Clone makes a sandbox with a root and a guest, for which only the Shape of spec counts. It needs SetUp. If below is
// not nil, it starts with what was written there.
func (b *Base) Clone(spec Spec, below *overlay.Root) (_ *Instance, err error) {
	i := &Instance{Base: b, Cloned: true}
	defer i.undo.RunOnError(&err)
	if err := i.mountRoot(spec, below); err != nil {
		return nil, err
	}
	i.undo.Add(i.Root.Close)
	tree, err := i.Root.Tree()
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	b.cloning.Lock()
	defer b.cloning.Unlock()
	mounts, err := b.showMachine(spec.Shape().machine, false)
	if err != nil {
		return nil, err
	}
	if i.Guest, i.Namespaces, err = b.Container.Clone(tree, spec.sharedMemory(), mounts); err != nil {
		return nil, err
	}
	i.undo.Add(i.Guest.Close)
	return i, nil
}

func (i *Instance) mountRoot(spec Spec, below *overlay.Root) (err error) {
	scratch := overlay.Scratch{Bytes: spec.Disk, Dir: spec.Dir, Keep: spec.Dir != ""}
	if !spec.DiskInMemory() {
		scratch.Dir = cmp.Or(spec.Dir, i.Base.Dir())
	}
	if i.DiskWatched = !scratch.Enforceable(); i.DiskWatched {
		scratch.Bytes, scratch.Dir = 0, cmp.Or(spec.Dir, i.Base.Dir())
	}
	if i.Root, err = i.Base.stage.Mount(scratch, below); err == nil && i.Root.Doubtful.Count > 0 {
		i.Warnings = append(i.Warnings, fmt.Sprintf("the host's disk was full, so what was written since the last step that was answered "+
			"may have zeros in place of data: write these again (%d in all): %.200q", i.Root.Doubtful.Count, i.Root.Doubtful.First))
	}
	return err
}

// checkLimits refuses a host that cannot enforce them. It is no part of Clone, which may have had another job's Spec.
func (i *Instance) checkLimits() error {
	lacking := i.Base.Cgroups.Missing
	i.Missing = slices.AppendSeq([]string{}, maps.Keys(lacking))
	slices.Sort(i.Missing)
	for _, name := range i.Missing {
		if !slices.Contains(i.Spec.AllowMissing, name) {
			message := "this host cannot limit " + name + ": " + lacking[name] + "; or run without that limit, with --allow-missing " + name
			return &job.Error{Status: job.SandboxError, Reason: "missing_protection", Message: message}
		}
	}
	return nil
}

// SetUp gives a sandbox whose guest runs its limits, mounts and network. If that fails, it closes the sandbox.
func (i *Instance) SetUp(spec Spec) (err error) {
	defer i.undo.RunOnError(&err)
	i.Spec = spec
	if err := i.checkLimits(); err != nil {
		return err
	}
	if i.Processes, err = newProcesses(i); err != nil {
		return err
	}
	if i.undo.Add(i.Processes.Close); i.DiskWatched {
		if err := i.Processes.watchDisk(); err != nil {
			return err
		}
	}
	if err := i.attachMounts(); err != nil {
		return err
	}
	if spec.Sudo {
		if i.sudo, err = sudo.Serve(i.Base.Shared, i.sudoStarters); err != nil {
			return err
		}
		i.undo.Add(i.sudo.Close)
	}
	return i.connect()
}

// connect starts the relay. With no host to reach, that only refuses names.
func (i *Instance) connect() (err error) {
	if i.Network, err = egress.New(i.Spec.AllowHosts, i.Spec.Egress); err != nil {
		return err
	}
	i.undo.Add(i.Network.Close)
	if i.Guest.OnNameQuery(i.Network.ServeNames); len(i.Spec.AllowHosts) == 0 {
		return nil
	}
	network, err := container.OpenNamespace(i.Guest.PID, "net")
	if err != nil {
		return err
	}
	defer network.Close()
	if err := i.Network.ServeIn(network); err != nil {
		return err
	}
	if i.undo.Add(i.removeTrust); i.Spec.Egress.NeedsTrust() {
		if err := i.Trust(); err != nil {
			return err
		}
	}
	i.Written = append(i.Written, hostsFile)
	// Files that outlive a sandbox may have these lines already, among others of the job's.
	present := cmp.Or(i.Files().Read(hostsFile, longestAccounts), hosts)
	if strings.Contains(present, i.Network.Hosts()) {
		return nil
	}
	return i.Writer(Account{}).WriteFile(hostsFile, []byte(strings.TrimSuffix(present, "\n")+"\n"+i.Network.Hosts()), 0o644)
}

// TakeDenials returns all that was refused to anything in the sandbox since it was last called.
func (i *Instance) TakeDenials() []job.Denial {
	return append(i.Processes.takeDenials(), i.Network.Take()...)
}

// Seal ends all that runs, so that the root can lie below others.
func (i *Instance) Seal() error {
	return errors.Join(i.sudo.Close(), i.Processes.Close(), i.Guest.Stop(), i.Root.Seal())
}

// OnClose has Close call free, once nothing runs.
func (i *Instance) OnClose(free func() error) { i.undo.Add(free) }

// Close kills everything inside and removes the sandbox. A Spec's Dir stays.
func (i *Instance) Close() error { return errors.Join(i.Processes.Close(), i.undo.Run()) }
