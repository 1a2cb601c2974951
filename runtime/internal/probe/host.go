package probe

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/rootless"
)

// prerequisites are what a sandbox cannot start without. An old kernel only warns, since it may have had features added.
func prerequisites() []examination {
	return []examination{
		{"kernel", func(*prober) (string, error) { return kernel(host.RunningKernel(), host.Rootless()) }, Warning},
		{"ids", (*prober).ids, Failed},
		{"container", (*prober).container, Failed},
		{"namespaces", (*prober).namespaces, Failed},
		{"cgroups", (*prober).cgroups, Failed},
	}
}

// conveniences are what only some commands need.
func conveniences() []examination {
	list := []examination{{"home", (*prober).home, Warning}}
	if host.UnderSystemd() && host.Rootless() {
		list = append(list, examination{"linger", (*prober).linger, Warning})
	}
	return list
}

func kernel(release host.Kernel, rootless bool) (string, error) {
	minor, whom := 10, "root"
	if rootless {
		minor, whom = 15, "an ordinary user"
	}
	if release.Before(5, minor) {
		return "", &host.Unfit{
			Problem: fmt.Sprintf("Linux %s is older than the 5.%d that hutch needs for %s", release, minor, whom),
			Remedy:  "install a newer kernel, such as linux-generic-hwe-20.04 on Ubuntu 20.04",
		}
	}
	return "Linux " + string(release), nil
}

func (p *prober) home() (string, error) {
	dir, err := host.Home(p.options.Home)
	if err != nil {
		return "", err
	}
	return dir + " can hold images and checkpoints", host.CheckLayerStorage(dir)
}

// layers says how the files of images come to be a sandbox's own.
func (p *prober) layers() (string, error) {
	if host.Rootless() {
		return "images are stored with a sandbox's owners", nil
	}
	dir, err := host.Home(p.options.Home)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(dir + "/images"); err == nil {
		dir += "/images/"
	}
	if err = overlay.TryMapping(dir); errors.Is(err, overlay.ErrUnmapped) {
		return fmt.Sprintf("each image is copied once with a sandbox's owners, and takes twice the space: %v", err), nil
	}
	return "images are shown through idmapped mounts", err
}

func (*prober) ids() (string, error) {
	if err := host.CheckIDs(); err != nil {
		return "", err
	}
	if host.Rootless() {
		return fmt.Sprintf("jobs run as subordinate ids of %s", host.UserName()), nil
	}
	first, last := int64(host.SandboxIDBase()), int64(host.SandboxIDBase()+host.SandboxIDCount()-1)
	mapped, err := user.CurrentProcessUIDMap()
	for _, m := range mapped {
		if m.ID <= first && last < m.ID+m.Count {
			return fmt.Sprintf("jobs run as ids %d to %d", first, last), nil
		}
	}
	return "", cmp.Or[error](err, &host.Unfit{
		Problem: "hutch is root only inside a container or user namespace, which lacks the ids that sandboxes use",
		Remedy:  "run it on the host, in a virtual machine, or as root of a privileged container",
	})
}

// namespaces tries each kind with a child that has no program to run, and so fails only after it has them.
func (*prober) namespaces() (string, error) {
	_, err := syscall.ForkExec("", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP,
	}})
	switch {
	case errors.Is(err, unix.ENOENT):
		return "user, mount, pid, net, ipc, uts and cgroup", nil
	case host.CheckIDs() != nil:
		return "", errors.New(`mend "ids" first`)
	}
	return "", rootless.ExplainRefusal(err)
}

func (*prober) cgroups() (string, error) {
	groups, err := cgroup.Find()
	if err != nil {
		return "", err
	}
	return groups.Version + ", below " + strings.TrimSuffix(groups.Dirs("")[0], "/"), nil
}

func (*prober) linger() (string, error) {
	name := host.UserName()
	if _, err := os.Stat("/var/lib/systemd/linger/" + name); err != nil {
		return "", &host.Unfit{
			Problem: "systemd ends your sessions and batches when you log out",
			Remedy:  fmt.Sprintf(`run "sudo loginctl enable-linger %s"`, name),
		}
	}
	return "sessions and batches outlive a logout", nil
}
