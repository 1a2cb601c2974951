package warm

import (
	"errors"

	"github.com/hutch/hutch/internal/undo"
	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/seccomp"
)

// confineInTemplate returns the filter and the cgroup for a program of the image that runs in the template itself.
// cleanup ends it.
func confineInTemplate(base *instance.Base, options seccomp.Options, cleanup *undo.Stack) (c guest.Confinement, err error) {
	const memory, pids = 4 << 30, 1024
	profile, err := seccomp.Load("default", "")
	if err != nil {
		return c, err
	}
	filter, err := profile.Compile(options)
	if err != nil {
		return c, err
	}
	group, err := base.NewGroup("interpreter", cgroup.Limits{Memory: memory, Pids: pids})
	if err != nil {
		return c, err
	}
	cleanup.Add(func() error { return errors.Join(group.Kill(), group.Remove()) })
	c.Filter = filter.Program
	c.Cgroups, err = group.JoinFiles()
	return c, err
}
