// Package container isolates a sandbox: through libcontainer for a cold start, and as mount actions for a clone.
package container

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	_ "github.com/opencontainers/cgroups/devices" // libcontainer refuses to start without its device rules
	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/configs"
	_ "github.com/opencontainers/runc/libcontainer/nsenter" // makes the namespaces before the Go runtime starts
	"github.com/opencontainers/runc/libcontainer/specconv"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/guest"
)

// Config describes one container.
type Config struct {
	// StateDir is for libcontainer. Every thread must see it.
	StateDir string
	// Root is the mounted overlay, as the calling thread sees it.
	Root string
	// Shared is the folder to show as SharedDir, likewise.
	Shared     string
	CgroupPath string
	ShmBytes   int64
	// Mounts are made last.
	Mounts []guest.Action
}

// Container is a running guest.
type Container struct {
	Guest     *guest.Guest
	container *libcontainer.Container
	process   *libcontainer.Process
	// namespaces are the guest's, once it has been cloned.
	namespaces Namespaces
}

// Init never returns in a process that libcontainer started to set up a container.
func Init() {
	if len(os.Args) > 1 && os.Args[1] == "init" && os.Getenv("_LIBCONTAINER_INITPIPE") != "" {
		// Without this it would wait for ever if hutch died before letting it go on. libcontainer keeps the setting.
		runtime.LockOSThread()
		_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
		libcontainer.Init()
	}
}

// Start starts a guest. Call it on the thread whose mount namespace holds the root, which it changes for good.
func Start(config Config) (*Container, error) {
	// The guest inherits this thread's keyring. One made by libcontainer would count against a quota that all sandboxes share.
	if _, err := unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0); err != nil && !errors.Is(err, unix.ENOSYS) {
		return nil, fmt.Errorf("leave the caller's keyring: %w", err)
	}
	// Go's monitor in libcontainer's child would otherwise wake every 20 µs. The guest puts the slack back.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0, 0, 0)
	converted, err := convert(config)
	if err != nil {
		return nil, fmt.Errorf("describe the container: %w", err)
	}
	created, err := libcontainer.Create(config.StateDir, "container", converted)
	if err != nil {
		return nil, fmt.Errorf("create the container: %w", err)
	}
	control, theirs, err := guest.NewSocket()
	if err != nil {
		return nil, errors.Join(err, created.Destroy())
	}
	defer theirs.Close()
	process := &libcontainer.Process{
		Args: []string{"/proc/self/exe", guest.Argument}, Env: []string{"HOME=/"}, Cwd: "/", ExtraFiles: []*os.File{theirs}, Init: true,
	}
	if err := created.Run(process); err != nil {
		return nil, errors.Join(fmt.Errorf("start the container: %w", err), control.Close(), created.Destroy())
	}
	pid, _ := process.Pid()
	c := &Container{Guest: guest.Connect(control, pid), container: created, process: process}
	if err := cmp.Or(c.Guest.Mount(slices.Concat(devActions(config.ShmBytes), coverActions(), config.Mounts)...), checkMounts(pid)); err != nil {
		return nil, errors.Join(fmt.Errorf("fill /dev and mask /proc: %w", err), c.Close())
	}
	return c, nil
}

// Close kills everything inside and waits for that. Nothing inside may be frozen.
func (c *Container) Close() error {
	err := c.Guest.Close()
	// The guest would exit by itself, unless something has stopped it. Its exit status says nothing.
	_ = c.process.Signal(unix.SIGKILL)
	_, _ = c.process.Wait()
	return errors.Join(err, c.container.Destroy())
}

// devActions finish /dev in a cold start, and make it read-only. libcontainer takes ten times as long for each mount.
func devActions(shmBytes int64) (actions []guest.Action) {
	for _, mount := range devMounts(shmBytes) {
		actions = append(actions, guest.Action{Kind: guest.Folder, Target: mount.Destination}, mountAction(mount))
	}
	return append(actions, guest.Action{Kind: guest.Mount, Target: "/dev", Flags: unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NOEXEC})
}

func convert(config Config) (*configs.Config, error) {
	ids := []specs.LinuxIDMapping{{ContainerID: 0, HostID: uint32(host.SandboxIDBase()), Size: uint32(host.SandboxIDCount())}}
	sysctls := maps.Clone(userSysctls)
	maps.Copy(sysctls, networkSysctls)
	spec := &specs.Spec{
		Root:     &specs.Root{Path: config.Root},
		Hostname: Hostname,
		Mounts:   append(fixedMounts(config.Shared), procMount),
		Process: &specs.Process{
			NoNewPrivileges: true,
			Capabilities:    &specs.LinuxCapabilities{Bounding: guestCapabilities, Permitted: guestCapabilities, Effective: guestCapabilities},
		},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.UserNamespace},
				{Type: specs.MountNamespace},
				{Type: specs.PIDNamespace},
				{Type: specs.NetworkNamespace},
				{Type: specs.IPCNamespace},
				{Type: specs.UTSNamespace},
				{Type: specs.CgroupNamespace},
			},
			UIDMappings: ids,
			GIDMappings: ids,
			CgroupsPath: config.CgroupPath,
			Sysctl:      sysctls,
		},
	}
	converting.Lock()
	defer converting.Unlock()
	converted, err := specconv.CreateLibcontainerConfig(&specconv.CreateOpts{Spec: spec, NoNewKeyring: true, RootlessCgroups: host.Rootless()})
	if err != nil {
		return nil, err
	}
	for i, device := range converted.Devices {
		converted.Devices[i] = new(*device)
	}
	for i, rule := range converted.Cgroups.Devices {
		converted.Cgroups.Devices[i] = new(*rule)
	}
	converted.Rlimits, converted.Networks = resourceLimits(), nil // The guest raises loopback.
	return converted, nil
}

// converting guards specconv's list of devices, which it writes to and hands to every caller.
var converting sync.Mutex
