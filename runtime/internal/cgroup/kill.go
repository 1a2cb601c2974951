package cgroup

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/procfs"
)

const (
	// patience bounds a wait for processes to stop or die. Only one that is stuck in the kernel takes so long.
	patience = time.Minute
	// killFreeze bounds the freeze before a kill, which goes ahead without it.
	killFreeze = time.Second
)

// Freeze stops every process in the group and below it, and returns once they have stopped.
func (g *Group) Freeze() error {
	if err := freeze(g.dir(freezerController), patience); err != nil {
		return errors.Join(err, g.Thaw())
	}
	return nil
}

// Thaw lets the processes go on.
func (g *Group) Thaw() error { return thaw(g.dir(freezerController)) }

// Empty reports whether no process is left in the group or below it.
func (g *Group) Empty() bool { return empty(g.dir(freezerController)) }

// Kill ends every process in the group and below it, and returns once they are gone. No ancestor may be frozen.
func (g *Group) Kill() error {
	if g.Empty() {
		return nil
	}
	// Dying takes CPU time, and a small share would spread that over many seconds.
	lifted := g.host.version.setCPUs(g, Limits{})
	if err := kill(g.dir(freezerController)); err != nil {
		return errors.Join(err, lifted)
	}
	return nil
}

// Destroy kills and removes a group by the folders that [Host.Dirs] named, also in another process and when frozen.
func Destroy(dirs []string) error {
	var failures []error
	for _, dir := range dirs {
		if exists(dir+"/freezer.state") || exists(dir+"/cgroup.freeze") {
			failures = append(failures, kill(dir))
		}
	}
	for _, dir := range dirs {
		failures = append(failures, removeTree(dir))
	}
	return errors.Join(failures...)
}

func kill(dir string) error {
	gone := wait(patience, func() bool {
		if empty(dir) {
			return true
		}
		if writeFile(dir+"/cgroup.kill", "1") != nil {
			killEach(dir)
		}
		return false
	})
	if !gone {
		return fmt.Errorf("processes in the cgroup %s outlive SIGKILL: they are stuck in the kernel", dir)
	}
	return nil
}

// killEach freezes first, so that no process forks meanwhile and no pid passes to a stranger. On v1 a frozen process
// dies only once it is thawed.
func killEach(dir string) {
	_ = freeze(dir, killFreeze)
	groups := tree(dir)
	for _, group := range groups {
		for _, pid := range processesIn(group) {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	for _, group := range groups {
		_ = thaw(group)
	}
}

// empty is false for a group that cannot be read, as when this process has run out of descriptors.
func empty(dir string) bool {
	gone := func(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENODEV) }
	if events, err := procfs.ReadFile(dir + "/cgroup.events"); !gone(err) {
		return err == nil && field(events, "populated") == 0
	}
	return !slices.ContainsFunc(tree(dir), func(group string) bool {
		tasks, err := procfs.ReadFile(group + "/tasks")
		return tasks != "" || err != nil && !gone(err)
	})
}

func freeze(dir string, limit time.Duration) error {
	// On v1 a process that was busy in the kernel is asked again only by another write.
	var err error
	frozen := func() bool {
		err = writeFile(dir+"/freezer.state", "FROZEN")
		return err != nil || strings.HasPrefix(readFile(dir+"/freezer.state"), "FROZEN")
	}
	if writeFile(dir+"/cgroup.freeze", "1") == nil {
		frozen = func() bool { return field(readFile(dir+"/cgroup.events"), "frozen") == 1 }
	}
	if !wait(limit, frozen) {
		return fmt.Errorf("processes in the cgroup %s did not stop within %v", dir, limit)
	}
	return err
}

func thaw(dir string) error {
	if writeFile(dir+"/cgroup.freeze", "0") == nil {
		return nil
	}
	return writeFile(dir+"/freezer.state", "THAWED")
}

// removeTree waits for processes that have left the lists but not yet the group.
func removeTree(dir string) error {
	var err error
	wait(patience, func() bool {
		if err = unix.Rmdir(dir); errors.Is(err, unix.EBUSY) {
			for _, group := range slices.Backward(tree(dir)) {
				err = unix.Rmdir(group)
			}
		}
		return !errors.Is(err, unix.EBUSY)
	})
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return &os.PathError{Op: "remove the cgroup", Path: dir, Err: err}
	}
	return nil
}

// wait asks ever less often until done is true, and reports whether that came within the limit.
func wait(limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := 20 * time.Microsecond; !done(); pause = min(2*pause, 20*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		// Go's timers round a short sleep up to a millisecond.
		length := unix.NsecToTimespec(pause.Nanoseconds())
		_ = unix.Nanosleep(&length, nil)
	}
	return true
}
