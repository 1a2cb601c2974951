// Package cgroup limits, measures, freezes and kills groups of processes, on cgroup v2 and on v1.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Limits are those of a group and all below it. Zero is no limit.
type Limits struct {
	Memory int64
	CPUs   float64
	Pids   int
}

// Usage is what a group has used since it was made.
type Usage struct {
	CPU, Throttled time.Duration
	// OOMKills counts its processes that were killed for want of memory, whichever limit was reached.
	OOMKills int64
}

// Memory is what a group and all below it hold now, apart from the page cache.
type Memory struct {
	// Shared counts files that are held in memory too.
	Anonymous, Shared int64
}

// Group is one cgroup below the [Host]'s base.
type Group struct {
	host *Host
	path string
	// mutex guards the limits that Update moves.
	mutex  sync.Mutex
	limits Limits
}

// cpuPeriod is the time, in microseconds, over which the CPU share is measured.
const cpuPeriod = 100_000

func (l Limits) cpuQuota() int64 { return int64(l.CPUs * cpuPeriod) }

// New makes a group below this one, which must hold no process.
func (g *Group) New(name string, limits Limits) (*Group, error) {
	child := &Group{host: g.host, path: path.Join(g.path, name), limits: g.host.enforceable(limits)}
	if err := g.host.version.create(child); err != nil {
		return nil, errors.Join(fmt.Errorf("make the cgroup %s: %w", child.path, err), child.Remove())
	}
	return child, nil
}

// Limits returns the group's own limits.
func (g *Group) Limits() Limits {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.limits
}

// Update moves the CPU share and the limit on processes.
func (g *Group) Update(cpus float64, pids int) error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	limits := g.host.enforceable(Limits{Memory: g.limits.Memory, CPUs: cpus, Pids: pids})
	if limits == g.limits {
		return nil
	}
	if limits.Pids != g.limits.Pids {
		most := "max"
		if limits.Pids != 0 {
			most = fmt.Sprint(limits.Pids)
		}
		if err := g.write(pidsController, "pids.max", most); err != nil {
			return err
		}
	}
	g.limits.Pids = limits.Pids
	if err := g.host.version.setCPUs(g, limits); err != nil {
		return err
	}
	g.limits.CPUs = limits.CPUs
	return nil
}

// ContainerPath names a child of the group as libcontainer wants it.
func (g *Group) ContainerPath(name string) string {
	return g.host.version.containerPath(g.host, path.Join(g.path, name))
}

// JoinFiles opens the files to which a process with one thread writes "0" to join the group. The kernel goes by the
// rights of whoever opened them.
func (g *Group) JoinFiles() (files []*os.File, err error) {
	for _, dir := range g.dirs() {
		name := dir + "/" + g.host.version.joinFile()
		fd, err := unix.Open(name, unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			for _, file := range files {
				_ = file.Close()
			}
			return nil, &os.PathError{Op: "open", Path: name, Err: err}
		}
		files = append(files, os.NewFile(uintptr(fd), name))
	}
	return files, nil
}

// Usage reads the group's counters. One that this host lacks is 0.
func (g *Group) Usage() Usage { return g.host.version.usage(g) }

// Memory reads the group's memory counters.
func (g *Group) Memory() Memory { return g.host.version.memory(g) }

// FreedMemory is how far the group's memory, page cache included, is below its peak.
func (g *Group) FreedMemory() int64 { return g.host.version.freedMemory(g) }

// ReachedMemoryLimit tells an out-of-memory kill by this group's limit from one by an ancestor's or the host's.
func (g *Group) ReachedMemoryLimit() bool { return g.host.version.reachedMemoryLimit(g) }

// RefusedForks counts the processes and threads that were not started for a limit, this group's or an ancestor's.
func (g *Group) RefusedForks() int64 { return field(g.read(pidsController, "pids.events"), "max") }

// ReachedPidsLimit tells a refusal by this group's limit from one by an ancestor's, on kernels that keep the peak.
func (g *Group) ReachedPidsLimit() bool {
	peak := g.read(pidsController, "pids.peak")
	return peak == "" || number(peak) >= int64(g.Limits().Pids)
}

// Processes returns the pids in the group itself, as the host numbers them.
func (g *Group) Processes() []int { return processesIn(g.dir(freezerController)) }

// Holds reports whether a process is in the group, in every hierarchy.
func (g *Group) Holds(pid int) bool {
	// The path begins with a name that no other sandbox has.
	return strings.Count(readFile(fmt.Sprintf("/proc/%d/cgroup", pid)), "/"+g.path+"\n") == g.host.hierarchies
}

// Remove deletes the group, and any below it. They must be empty.
func (g *Group) Remove() error {
	var failures []error
	for _, dir := range g.dirs() {
		failures = append(failures, removeTree(dir))
	}
	return errors.Join(failures...)
}

func (g *Group) dir(c controller) string { return g.host.bases[c] + "/" + g.path }

// dirs returns the group's folder in each hierarchy that it is in.
func (g *Group) dirs() (dirs []string) {
	for c, base := range g.host.bases {
		if dir := g.dir(controller(c)); base != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// read returns "" for a file that this host lacks.
func (g *Group) read(c controller, name string) string {
	if g.host.bases[c] == "" {
		return ""
	}
	return readFile(g.dir(c) + "/" + name)
}

func (g *Group) write(c controller, name, value string) error {
	return writeFile(g.dir(c)+"/"+name, value)
}
