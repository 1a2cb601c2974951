package job

import (
	"cmp"
	"path"
	"slices"
	"time"
)

const (
	mebibyte Size = 1 << 20
	gibibyte Size = 1 << 30
)

// WithDefaults returns the Job with every unset field filled in, but for Language and Image, which depend on the host.
// Convention, Tolerance and TotalTimeout stay unset too: they are for cases alone.
// Workdir and the collected paths come back clean and absolute.
func (j Job) WithDefaults() Job {
	j.Workdir = path.Clean(cmp.Or(j.Workdir, "/home/user"))
	j.User = cmp.Or(j.User, "user")
	j.Seccomp = cmp.Or(j.Seccomp, "default")
	j.OnDenial = cmp.Or(j.OnDenial, "errno")
	if j.Tolerance != nil {
		j.Compare = cmp.Or(j.Compare, "float")
	}
	j.Compare = cmp.Or(j.Compare, "trim")
	j.Limits = j.Limits.withDefaults()
	if j.Collect.Paths == nil && len(j.Cases) == 0 {
		j.Collect.Paths = []string{j.Workdir, "/output"}
	}
	j.Collect = j.Collect.withDefaults(j.Workdir)
	return j
}

func (l Limits) withDefaults() Limits {
	l.Timeout = cmp.Or(l.Timeout, Duration(30*time.Second))
	l.CPUTime = cmp.Or(l.CPUTime, Forever)
	l.SetupTimeout = cmp.Or(l.SetupTimeout, Duration(120*time.Second))
	l.Memory = cmp.Or(l.Memory, 512*mebibyte)
	l.CPUs = cmp.Or(l.CPUs, 1)
	l.Pids = cmp.Or(l.Pids, 256)
	l.Disk = cmp.Or(l.Disk, l.Memory/2)
	l.Stack = cmp.Or(l.Stack, min(l.Memory/2, gibibyte))
	l.Output = cmp.Or(l.Output, 8*mebibyte)
	return l
}

func (c Collect) withDefaults(workdir string) Collect {
	paths := make([]string, 0, len(c.Paths))
	for _, collected := range c.Paths {
		if collected = under(workdir, collected); !slices.Contains(paths, collected) {
			paths = append(paths, collected)
		}
	}
	c.Paths = paths
	if c.Exclude == nil {
		c.Exclude = []string{"node_modules", ".git", "__pycache__", ".cache"}
	}
	if c.Store == nil {
		c.Store = new(true)
	}
	c.Since = cmp.Or(c.Since, "step")
	c.Workspace = cmp.Or(c.Workspace, "default")
	c.MaxFileSize = cmp.Or(c.MaxFileSize, gibibyte)
	c.MaxTotalSize = cmp.Or(c.MaxTotalSize, 4*gibibyte)
	c.MaxFiles = cmp.Or(c.MaxFiles, 10_000)
	c.MaxInline = cmp.Or(c.MaxInline, 64*mebibyte)
	return c
}

func under(workdir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(workdir, name)
}
