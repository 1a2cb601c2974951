package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

const (
	// hostLeaf holds hutch itself, since a group can give controllers to its children only while it holds no process.
	hostLeaf = "hutch-host"
	// sharedBase is the base of every hutch that runs in the root group, on a host without systemd.
	sharedBase = mountPoint + "/hutch"
)

func ownGroup() string { return filepath.Join(mountPoint, ownGroups()[""]) }

// claimBase returns a v2 group that is hutch's to divide, and that holds no process.
func claimBase() (string, error) {
	own := ownGroup()
	switch {
	case filepath.Base(own) == hostLeaf:
		return filepath.Dir(own), nil
	case host.UnderSystemd() && delegated(own):
	case host.UnderSystemd():
		if err := enterScope(own); err != nil {
			return "", err
		}
		own = ownGroup()
	case !exists(own + "/cgroup.type"):
		// Only the true root lacks that file. It alone may hold processes and have controllers for its children.
		return sharedBase, cannotDivide(own, enterSharedBase())
	case own != mountPoint && !host.InContainer() && !slices.Equal(processesIn(own), []int{os.Getpid()}):
		// This group may be another's to manage. A container's is not, even where it sees the host's whole tree, as in a privileged pod.
		return "", cannotDivide(own, errors.New("it holds other processes"))
	}
	return own, cannotDivide(own, vacate(own))
}

func enterSharedBase() error {
	if err := os.MkdirAll(sharedBase, 0o755); err != nil {
		return err
	}
	for _, name := range []string{"memory", "cpu", "pids"} {
		_ = writeFile(mountPoint+"/cgroup.subtree_control", "+"+name) // findV2 reports those that are missing.
	}
	return nil
}

// vacate moves a group's processes into its hostLeaf, where they stay under the same limits.
func vacate(dir string) (err error) {
	leaf := filepath.Join(dir, hostLeaf)
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return err
	}
	wait(patience, func() bool {
		pids := processesIn(dir)
		for _, pid := range pids {
			if failure := writeFile(leaf+"/cgroup.procs", fmt.Sprint(pid)); failure != nil && !errors.Is(failure, unix.ESRCH) {
				err = failure
			}
		}
		return err != nil || len(pids) == 0
	})
	return err
}

func cannotDivide(dir string, cause error) error {
	if cause == nil {
		return nil
	}
	unfit := &host.Unfit{
		Problem: fmt.Sprintf("hutch cannot make cgroups in %s (%v)", dir, cause),
		Remedy:  "start it alone in a cgroup that it may write, or beside others in a child of one, named " + hostLeaf,
	}
	if host.InContainer() {
		unfit.Remedy = "it runs inside a container: make that privileged, or start it with --security-opt unmask=ALL (Docker: writable-cgroups=true)"
	}
	return unfit
}

// noController explains why the base lacks a controller.
func noController(base, name string) string {
	problem := fmt.Sprintf("the cgroup %s was not given the %s controller: ", base, name)
	switch {
	case !slices.Contains(strings.Fields(readFile(mountPoint+"/cgroup.controllers")), name):
		return problem + fmt.Sprintf("boot with cgroup_enable=%s and without cgroup_disable=, or have the container's engine pass it on", name)
	case strings.Contains(base, "/user@"):
		return problem + `run "sudo systemctl edit user@.service", add "[Service]" and "Delegate=cpu memory pids", and restart the host`
	case host.UnderSystemd():
		return problem + "set Delegate=yes in the unit that starts hutch"
	}
	return problem + fmt.Sprintf("write +%s to cgroup.subtree_control in each group above it", name)
}
