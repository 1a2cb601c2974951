package cgroup

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/containerd/cgroups/v3/cgroup1"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/hutch/hutch/internal/host"
)

// v1 also serves hybrid hosts, whose v2 tree has no controller that hutch needs.
type v1 struct {
	subsystems []cgroup1.Subsystem
	// paths holds this process's group for each controller, from the root of its mount.
	paths                 map[cgroup1.Name]string
	countsSwap, countsTCP bool
}

func findV1() (*Host, error) {
	if host.Rootless() {
		return nil, errors.New("an ordinary user needs cgroup v2, and this host has v1: run hutch as root, or boot with systemd.unified_cgroup_hierarchy=1")
	}
	version := &v1{paths: map[cgroup1.Name]string{}}
	h := &Host{Version: "v1", Missing: map[string]string{}, version: version}
	used := map[string]struct {
		controller
		cgroup1.Subsystem
	}{
		"memory": {memoryController, cgroup1.NewMemory(mountPoint)}, "cpu": {cpuController, cgroup1.NewCpu(mountPoint)},
		"cpuacct": {accountingController, cgroup1.NewCpuacct(mountPoint)}, "pids": {pidsController, cgroup1.NewPids(mountPoint)},
		"freezer": {freezerController, cgroup1.NewFreezer(mountPoint)},
	}
	for controllers, own := range ownGroups() {
		names := strings.Split(strings.TrimPrefix(controllers, "name="), ",")
		if controllers == "" {
			names[0] = "unified"
		}
		// A container may be shown only its own group, as the root of the mount.
		if !exists(filepath.Join(mountPoint, names[0], own)) {
			own = "/"
		}
		base, isUsed := filepath.Join(mountPoint, names[0], own), false
		for _, name := range names {
			if entry, ok := used[name]; ok && exists(base) {
				h.bases[entry.controller], version.paths[cgroup1.Name(name)], isUsed = base, own, true
				version.subsystems = append(version.subsystems, entry.Subsystem)
			}
		}
		if isUsed {
			h.hierarchies++
		} else {
			h.otherBases = append(h.otherBases, base)
		}
	}
	absent := func(name string) string {
		return fmt.Sprintf("the %s cgroup controller is not mounted: mount it at %s/%[1]s", name, mountPoint)
	}
	for _, name := range []string{"freezer", "cpuacct"} {
		if h.bases[used[name].controller] == "" {
			return nil, errors.New(absent(name))
		}
	}
	for limit, name := range map[string]string{"memory": "memory", "cpus": "cpu", "pids": "pids"} {
		if h.bases[used[name].controller] == "" {
			h.Missing[limit] = absent(name)
		}
	}
	if !h.lacks("cpus") && !exists(h.bases[cpuController]+"/cpu.cfs_quota_us") {
		h.Missing["cpus"] = "the kernel has no CPU quotas: use one built with CONFIG_CFS_BANDWIDTH"
	}
	version.countsSwap = exists(h.bases[memoryController] + "/memory.memsw.limit_in_bytes")
	version.countsTCP = exists(h.bases[memoryController] + "/memory.kmem.tcp.limit_in_bytes")
	return h, nil
}

func (v *v1) create(g *Group) error {
	var resources specs.LinuxResources
	if memory := g.limits.Memory; memory != 0 {
		// Where swap is not counted, a swappiness of 0 keeps a group at its limit from using any.
		resources.Memory = &specs.LinuxMemory{Limit: &memory, Swappiness: new(uint64(0))}
		if v.countsSwap {
			resources.Memory = &specs.LinuxMemory{Limit: &memory, Swap: &memory}
		}
		// v1 counts TCP's buffers apart, and only once they have a limit.
		if v.countsTCP {
			resources.Memory.KernelTCP = &memory
		}
	}
	if g.limits.Pids != 0 {
		resources.Pids = &specs.LinuxPids{Limit: new(int64(g.limits.Pids))}
	}
	path := func(name cgroup1.Name) (string, error) { return v.paths[name] + "/" + g.path, nil }
	hierarchy := func() ([]cgroup1.Subsystem, error) { return v.subsystems, nil }
	if _, err := cgroup1.New(path, &resources, cgroup1.WithHierarchy(hierarchy)); err != nil || g.limits.CPUs == 0 {
		return err
	}
	return v.setCPUs(g, g.limits)
}

func (v *v1) setCPUs(g *Group, limits Limits) error {
	if g.host.lacks("cpus") {
		return nil
	}
	if limits.CPUs == 0 {
		return g.write(cpuController, "cpu.cfs_quota_us", "-1")
	}
	err := g.write(cpuController, "cpu.cfs_quota_us", fmt.Sprint(limits.cpuQuota()))
	// v1 refuses a share above an ancestor's, which then holds the group to less than was asked anyway.
	for dir := g.host.bases[cpuController]; err != nil && dir != mountPoint; dir = filepath.Dir(dir) {
		quota, period := number(readFile(dir+"/cpu.cfs_quota_us")), number(readFile(dir+"/cpu.cfs_period_us"))
		if quota > 0 && float64(quota) <= limits.CPUs*float64(period) {
			return v.setCPUs(g, Limits{})
		}
	}
	return err
}

// containerPath is relative, which libcontainer nests below this process's own group in each hierarchy.
func (*v1) containerPath(_ *Host, path string) string { return path }

// joinFile moves one thread, which unlike moving a process takes no lock on the whole host.
func (*v1) joinFile() string { return "tasks" }

func (*v1) usage(g *Group) Usage {
	return Usage{
		CPU:       time.Duration(number(g.read(accountingController, "cpuacct.usage"))),
		Throttled: time.Duration(field(g.read(cpuController, "cpu.stat"), "throttled_time")),
		OOMKills:  field(g.read(memoryController, "memory.oom_control"), "oom_kill"),
	}
}

func (*v1) memory(g *Group) Memory {
	stat := g.read(memoryController, "memory.stat")
	return Memory{Anonymous: field(stat, "total_rss"), Shared: field(stat, "total_shmem")}
}

func (*v1) freedMemory(g *Group) int64 {
	return number(g.read(memoryController, "memory.max_usage_in_bytes")) - number(g.read(memoryController, "memory.usage_in_bytes"))
}

// reachedMemoryLimit goes by the peak, since v1 does not count the times that a limit ran out.
func (*v1) reachedMemoryLimit(g *Group) bool {
	const slack = 2 << 20
	return g.limits.Memory != 0 && number(g.read(memoryController, "memory.max_usage_in_bytes")) >= g.limits.Memory-slack
}

func (*v1) availableMemory(dir string) (bytes int64, limited bool) {
	limit, stat := number(readFile(dir+"/memory.limit_in_bytes")), readFile(dir+"/memory.stat")
	cache := field(stat, "total_active_file") + field(stat, "total_inactive_file")
	return limit - max(number(readFile(dir+"/memory.usage_in_bytes"))-cache, 0), limit > 0
}
