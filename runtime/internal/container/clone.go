package container

import (
	"fmt"
	"os"
	"path"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/guest"
)

// Clone makes a sandbox on the detached mount root, with the isolation of this container but namespaces of its own. Only
// the user namespace is shared. The mounts are made last. Calls must not overlap.
func (c *Container) Clone(root *os.File, shmBytes int64, mounts []guest.Action) (*guest.Guest, Namespaces, error) {
	clone, err := c.Guest.Clone(append(cloneActions(root, shmBytes), mounts...))
	if err != nil {
		return nil, nil, err
	}
	namespaces, err := c.checkClone(clone.PID)
	if err != nil {
		_ = clone.Close()
		return nil, nil, fmt.Errorf("a warm sandbox is not confined: %w", err)
	}
	return clone, namespaces, nil
}

// preparedDev holds, in a template, the part of /dev that all clones have alike. A new mount namespace has a copy of
// it, which costs a tenth of mounting each part again.
const preparedDev = "/dev/mqueue"

// PrepareClones comes once, before Clone.
func (c *Container) PrepareClones() error {
	bind := func(name string) guest.Action {
		return guest.Action{Kind: guest.Mount, Source: "/dev/" + name, Target: preparedDev + "/" + name, Flags: unix.MS_BIND}
	}
	actions := []guest.Action{bind(""), bind(path.Base(SharedDir))}
	for _, device := range devices {
		actions = append(actions, bind(device))
	}
	return c.Guest.Mount(actions...)
}

// cloneActions builds the new root beside the template's, since the kernel gives a new /proc only to a namespace that
// can still see one. Sources are the template's, and targets are relative to the new root.
func cloneActions(root *os.File, shmBytes int64) []guest.Action {
	const anyFolder = "/dev/pts"
	actions := []guest.Action{
		{Kind: guest.Attach, Target: anyFolder, Tree: root},
		{Kind: guest.Enter, Target: anyFolder},
		{Kind: guest.Mount, Source: preparedDev, Target: "./dev", Flags: unix.MS_MOVE},
		{Kind: guest.Mount, Source: "/sys", Target: "./sys", Flags: unix.MS_MOVE},
	}
	for _, mount := range append(devMounts(shmBytes), procMount) {
		mount.Destination = "." + mount.Destination
		actions = append(actions, mountAction(mount))
	}
	actions = append(actions, guest.Action{Kind: guest.Pivot, Target: "/"})
	for name, value := range networkSysctls {
		actions = append(actions, guest.Action{Kind: guest.Write, Target: "/proc/sys/" + strings.ReplaceAll(name, ".", "/"), Data: value})
	}
	return append(actions, coverActions()...)
}

// coverActions serve a cold start too, since the guest takes a tenth of libcontainer's time for them.
func coverActions() (actions []guest.Action) {
	for _, path := range readOnlyPaths {
		actions = append(actions, guest.Action{Kind: guest.ReadOnly, Target: path})
	}
	for _, path := range maskedFolders {
		actions = append(actions, guest.Action{Kind: guest.Mask, Source: SharedDir + "/" + EmptyFolder, Target: path})
	}
	for _, path := range maskedFiles {
		actions = append(actions, guest.Action{Kind: guest.Mask, Source: "/dev/null", Target: path})
	}
	return actions
}

func mountAction(mount specs.Mount) guest.Action {
	flags, data := splitOptions(mount.Options)
	return guest.Action{Kind: guest.Mount, Source: mount.Source, Target: mount.Destination, Type: mount.Type, Flags: flags, Data: data}
}

func splitOptions(options []string) (flags int, data string) {
	var rest []string
	for _, option := range options {
		switch option {
		case "nosuid":
			flags |= unix.MS_NOSUID
		case "nodev":
			flags |= unix.MS_NODEV
		case "noexec":
			flags |= unix.MS_NOEXEC
		default:
			rest = append(rest, option)
		}
	}
	return flags, strings.Join(rest, ",")
}
