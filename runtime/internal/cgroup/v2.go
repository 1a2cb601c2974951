package cgroup

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containerd/cgroups/v3/cgroup2"
)

type v2 struct {
	countsSwap bool
	// persistent is the group that outlives this process, and inherits the dying groups below the base.
	persistent string
}

func findV2() (*Host, error) {
	base, err := claimBase()
	if err != nil {
		return nil, err
	}
	version := &v2{persistent: base}
	if parent := filepath.Dir(base); filepath.Base(parent) == slice {
		version.persistent = parent
	}
	h := &Host{Version: "v2", Missing: map[string]string{}, version: version, hierarchies: 1}
	for c := range h.bases {
		h.bases[c] = base
	}
	available := strings.Fields(readFile(base + "/cgroup.controllers"))
	for limit, name := range map[string]string{"memory": "memory", "cpus": "cpu", "pids": "pids"} {
		if !slices.Contains(available, name) {
			h.Missing[limit] = noController(base, name)
		}
	}
	version.countsSwap = exists(base + "/memory.swap.max")
	if !version.countsSwap && !h.lacks("memory") && field(readFile("/proc/meminfo"), "SwapTotal:") > 0 {
		h.Missing["swap"] = "the kernel does not count swap: boot with swapaccount=1, or turn swap off"
	}
	return h, nil
}

func (v *v2) create(g *Group) error {
	if g.limits.Memory != 0 {
		releaseDying(v.persistent)
	}
	// A controller that is named, even without a limit, is enabled, and so counts.
	var resources cgroup2.Resources
	if !g.host.lacks("memory") {
		resources.Memory = &cgroup2.Memory{}
		if g.limits.Memory != 0 {
			resources.Memory.Max = &g.limits.Memory
		}
	}
	if !g.host.lacks("cpus") {
		resources.CPU = &cgroup2.CPU{}
		if g.limits.CPUs != 0 {
			resources.CPU.Max = cgroup2.NewCPUMax(new(g.limits.cpuQuota()), new(uint64(cpuPeriod)))
		}
	}
	if !g.host.lacks("pids") {
		resources.Pids = &cgroup2.Pids{Max: int64(g.limits.Pids)}
	}
	// With the parent as its mount point, the manager leaves every other group alone.
	parent, name := filepath.Split(g.dir(memoryController))
	if _, err := cgroup2.NewManager(filepath.Clean(parent), "/"+name, &resources); err != nil {
		return err
	}
	if g.limits.Memory == 0 || !v.countsSwap {
		return nil
	}
	if err := g.write(memoryController, "memory.swap.max", "0"); err != nil && field(readFile("/proc/meminfo"), "SwapTotal:") > 0 {
		return err
	}
	return nil
}

func (*v2) setCPUs(g *Group, limits Limits) error {
	if g.host.lacks("cpus") {
		return nil
	}
	quota := "max"
	if limits.CPUs != 0 {
		quota = fmt.Sprint(limits.cpuQuota())
	}
	return g.write(cpuController, "cpu.max", fmt.Sprint(quota, " ", cpuPeriod))
}

// containerPath is absolute, since libcontainer would put a relative one beside this process's group.
func (*v2) containerPath(h *Host, path string) string {
	return strings.TrimPrefix(h.bases[memoryController], mountPoint) + "/" + path
}

func (*v2) joinFile() string { return "cgroup.procs" }

func (*v2) usage(g *Group) Usage {
	cpu := g.read(cpuController, "cpu.stat")
	return Usage{
		CPU:       time.Duration(field(cpu, "usage_usec")) * time.Microsecond,
		Throttled: time.Duration(field(cpu, "throttled_usec")) * time.Microsecond,
		OOMKills:  field(g.read(memoryController, "memory.events"), "oom_kill"),
	}
}

func (*v2) memory(g *Group) Memory {
	stat := g.read(memoryController, "memory.stat")
	return Memory{Anonymous: field(stat, "anon"), Shared: field(stat, "shmem")}
}

// freedMemory is 0 before Linux 5.19, which keeps no peak.
func (*v2) freedMemory(g *Group) int64 {
	return max(number(g.read(memoryController, "memory.peak"))-number(g.read(memoryController, "memory.current")), 0)
}

func (*v2) reachedMemoryLimit(g *Group) bool {
	return field(g.read(memoryController, "memory.events"), "oom") > 0
}

func (*v2) availableMemory(dir string) (bytes int64, limited bool) {
	limit, stat := number(readFile(dir+"/memory.max")), readFile(dir+"/memory.stat")
	cache := field(stat, "active_file") + field(stat, "inactive_file")
	return limit - max(number(readFile(dir+"/memory.current"))-cache, 0), limit > 0
}
