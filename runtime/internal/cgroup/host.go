package cgroup

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"
)

const mountPoint = "/sys/fs/cgroup"

type controller int

const (
	memoryController controller = iota
	cpuController
	accountingController
	pidsController
	freezerController
	controllerCount
)

// Host is where this process may make groups: below its own, or in a scope that systemd has delegated to it.
type Host struct {
	// Version is "v1" or "v2".
	Version string
	// Missing says, for each limit that cannot be enforced here (memory, swap, cpus, pids), why and what to do.
	Missing map[string]string

	version version
	// bases holds the folder for new groups in each controller's hierarchy, or "".
	bases [controllerCount]string
	// hierarchies counts those that bases are in.
	hierarchies int
	// otherBases are those of the hierarchies that only libcontainer uses.
	otherBases []string
}

// version is what cgroup v1 and v2 do differently.
type version interface {
	create(g *Group) error
	setCPUs(g *Group, limits Limits) error
	containerPath(h *Host, path string) string
	joinFile() string
	usage(g *Group) Usage
	memory(g *Group) Memory
	freedMemory(g *Group) int64
	reachedMemoryLimit(g *Group) bool
	// availableMemory is how much more a group's limit lets it take, given that its page cache can be dropped.
	availableMemory(dir string) (bytes int64, limited bool)
}

// Find returns this process's Host. On cgroup v2 the first call may move the process.
var Find = sync.OnceValues(func() (*Host, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(mountPoint, &fs); err != nil {
		return nil, fmt.Errorf("this host has no cgroups at %s: %w: mount cgroup2 there", mountPoint, err)
	}
	// libcontainer keeps its first handle on the mount for good, which must not come from a stage's mount namespace.
	_, _ = cgroups.ReadFile(mountPoint, "cgroup.controllers")
	if fs.Type == unix.CGROUP2_SUPER_MAGIC {
		return findV2()
	}
	return findV1()
})

// New makes a group without limits, directly below the base.
func (h *Host) New(name string) (*Group, error) { return (&Group{host: h}).New(name, Limits{}) }

// ExpectMove begins the wait of some milliseconds that the first move of a process takes after a pause, so that other
// work can go on meanwhile. For that it moves this process to the v1 group that it is in already.
func (h *Host) ExpectMove() {
	if h.Version == "v1" {
		go func() { _ = writeFile(h.bases[freezerController]+"/cgroup.procs", "0") }()
	}
}

// Dirs returns every folder that the group of this name may come to have, for [Destroy].
func (h *Host) Dirs(name string) []string {
	dirs := (&Group{host: h, path: name}).dirs()
	for _, base := range h.otherBases {
		dirs = append(dirs, base+"/"+name)
	}
	return dirs
}

// AvailableMemory is how much more memory the host, and each cgroup around hutch, can give.
func (h *Host) AvailableMemory() int64 {
	available := field(readFile("/proc/meminfo"), "MemAvailable:") << 10
	for dir := h.bases[memoryController]; strings.HasPrefix(dir, mountPoint); dir = filepath.Dir(dir) {
		if bytes, limited := h.version.availableMemory(dir); limited {
			available = min(available, bytes)
		}
	}
	return available
}

// enforceable drops the limits that are missing. Whether a job may run without them is the caller's to decide.
func (h *Host) enforceable(limits Limits) Limits {
	if h.lacks("memory") {
		limits.Memory = 0
	}
	if h.lacks("cpus") {
		limits.CPUs = 0
	}
	if h.lacks("pids") {
		limits.Pids = 0
	}
	return limits
}

func (h *Host) lacks(limit string) bool { return h.Missing[limit] != "" }

// ownGroups returns this process's group in each hierarchy, by its controllers; v2's has the name "".
func ownGroups() map[string]string {
	groups := map[string]string{}
	for line := range strings.Lines(readFile("/proc/self/cgroup")) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			groups[fields[1]] = fields[2]
		}
	}
	return groups
}
