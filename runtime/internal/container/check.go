package container

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/procfs"
)

// The checks here look at a process from the host's /proc, so they rest on nothing that the sandbox says.

// PrivateNamespaces are those that a clone has for itself. The pid namespace comes first.
var PrivateNamespaces = []string{"pid", "mnt", "net", "ipc", "uts"}

var coveredPaths = slices.Concat(maskedFolders, maskedFiles, readOnlyPaths)

// absentPaths are the covered paths that this kernel lacks.
var absentPaths = sync.OnceValue(func() map[string]bool {
	absent := map[string]bool{}
	for _, path := range coveredPaths {
		_, err := os.Lstat(path)
		absent[path] = err != nil
	}
	return absent
})

// checkClone returns the namespaces of a clone that is confined.
func (c *Container) checkClone(clone int) (_ Namespaces, err error) {
	if c.namespaces == nil {
		if c.namespaces, err = namespacesOf(c.Guest.PID, append([]string{"user"}, PrivateNamespaces...)...); err != nil {
			return nil, err
		}
	}
	own, err := namespacesOf(clone, PrivateNamespaces...)
	if err != nil {
		return nil, err
	}
	for name := range own {
		if own[name] == c.namespaces[name] {
			return nil, fmt.Errorf("it shares the template's %s namespace", name)
		}
	}
	own["user"] = c.namespaces["user"]
	return own, checkMounts(clone)
}

func checkMounts(pid int) error {
	mounts, err := procfs.Read(pid, "mounts")
	if err != nil {
		return err
	}
	for _, path := range coveredPaths {
		if !strings.Contains(mounts, " "+path+" ") && !absentPaths()[path] {
			return fmt.Errorf("nothing covers %s", path)
		}
	}
	return nil
}

// Parent is a warm interpreter, as its children must differ from it.
type Parent struct {
	pid, filters    int
	cgroupNamespace string
}

// NewParent looks at an interpreter that is ready to fork.
func NewParent(pid int) (Parent, error) {
	status, err := procfs.Read(pid, "status")
	if err != nil {
		return Parent{}, err
	}
	filters, _ := strconv.Atoi(procfs.Field(status, "Seccomp_filters"))
	own, err := namespacesOf(pid, "cgroup")
	return Parent{pid, filters, own["cgroup"]}, err
}

// Fork is what must hold for a child of a warm interpreter before it is told of its job.
type Fork struct {
	Parent Parent
	// Namespaces are the sandbox's.
	Namespaces   Namespaces
	ID           int
	Capabilities uint64
	// Descriptors is how many it may hold.
	Descriptors int
}

// Check returns an error unless the process is confined in the sandbox.
func (f Fork) Check(pid int) error {
	if err := f.checkStatus(pid); err != nil {
		return err
	}
	own, err := namespacesOf(pid, append([]string{"user", "cgroup"}, PrivateNamespaces...)...)
	if err != nil {
		return err
	}
	if own["cgroup"] == f.Parent.cgroupNamespace {
		return errors.New("it shares the template's cgroup namespace")
	}
	if delete(own, "cgroup"); !maps.Equal(own, f.Namespaces) {
		return fmt.Errorf("its namespaces are %v, and the sandbox's %v", own, f.Namespaces)
	}
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err == nil && len(descriptors) != f.Descriptors {
		return fmt.Errorf("it holds %d descriptors, not %d", len(descriptors), f.Descriptors)
	}
	return err
}

func (f Fork) checkStatus(pid int) error {
	status, err := procfs.Read(pid, "status")
	if err != nil {
		return err
	}
	// In its parent's session, it could signal the parent from inside its own pid namespace.
	if session, _, _ := strings.Cut(procfs.Field(status, "NSsid"), "\t"); session != fmt.Sprint(pid) {
		return errors.New("it has no session of its own")
	}
	ids := strings.TrimSpace(strings.Repeat(fmt.Sprint(host.SandboxIDBase()+f.ID, "\t"), 4))
	held, none := fmt.Sprintf("%016x", f.Capabilities), fmt.Sprintf("%016x", 0)
	for _, field := range [][2]string{
		{"Uid", ids},
		{"Gid", ids},
		{"Groups", ""},
		{"Threads", "1"},
		{"PPid", fmt.Sprint(f.Parent.pid)},
		{"CapPrm", held},
		{"CapEff", held},
		{"CapBnd", held},
		{"CapInh", none},
		{"CapAmb", none},
		{"NoNewPrivs", "1"},
		{"Seccomp_filters", fmt.Sprint(f.Parent.filters + 1)},
	} {
		if got := procfs.Field(status, field[0]); got != field[1] {
			return fmt.Errorf("its %s is %q, not %q", field[0], got, field[1])
		}
	}
	return nil
}
