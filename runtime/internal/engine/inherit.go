package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
)

func (s *Sandbox) checkFixed(j job.Job) error {
	o := s.opening
	for _, setting := range []struct {
		name    string
		differs bool
	}{
		{"image", j.Image != "" && j.Image != o.Image},
		{"mounts", len(j.Mounts) > 0 && !slices.Equal(policy.ResolveMounts(j.Mounts), policy.ResolveMounts(o.Mounts))},
		{"allow_hosts", len(j.AllowHosts) > 0 && !slices.Equal(j.AllowHosts, o.AllowHosts)},
		{"seccomp", j.Seccomp != "" && j.Seccomp != o.Seccomp},
		{"limits.memory", j.Limits.Memory != 0 && j.Limits.Memory != o.Limits.Memory},
		{"limits.disk", j.Limits.Disk != 0 && j.Limits.Disk != o.Limits.Disk},
	} {
		if setting.differs {
			return job.Invalid("session_fixed", "%s was fixed when the session was created: leave it out of the step, or create another session", setting.name)
		}
	}
	return nil
}

func (s *Sandbox) inherit(j job.Job) job.Job {
	o := s.opening
	j.Image, j.Mounts, j.AllowHosts, j.Seccomp = o.Image, o.Mounts, o.AllowHosts, o.Seccomp
	j.Workdir, j.User, j.OnDenial = cmp.Or(j.Workdir, o.Workdir), cmp.Or(j.User, o.User), cmp.Or(j.OnDenial, o.OnDenial)
	if len(j.Command) == 0 {
		if j.Filename == "" {
			j.Language = cmp.Or(j.Language, o.Language)
		}
		if j.AllowedImports == nil {
			j.AllowedImports = o.AllowedImports
		}
	}
	env := map[string]string{}
	maps.Copy(env, o.Env)
	maps.Copy(env, j.Env)
	j.Env = env
	l, from := &j.Limits, o.Limits
	l.Timeout, l.CPUTime, l.SetupTimeout = cmp.Or(l.Timeout, from.Timeout), cmp.Or(l.CPUTime, from.CPUTime), cmp.Or(l.SetupTimeout, from.SetupTimeout)
	l.CPUs, l.Pids, l.Output = cmp.Or(l.CPUs, from.CPUs), cmp.Or(l.Pids, from.Pids), cmp.Or(l.Output, from.Output)
	l.Memory, l.Disk = from.Memory, from.Disk
	j.Collect = inheritCollect(j.Collect, s.given.Collect)
	return j
}

func inheritCollect(c, from job.Collect) job.Collect {
	if c.Paths == nil {
		c.Paths = from.Paths
	}
	if c.Exclude == nil {
		c.Exclude = from.Exclude
	}
	c.TextOnly, c.Since = c.TextOnly || from.TextOnly, cmp.Or(c.Since, from.Since)
	c.Store, c.Workspace = cmp.Or(c.Store, from.Store), cmp.Or(c.Workspace, from.Workspace)
	c.MaxFileSize, c.MaxTotalSize = cmp.Or(c.MaxFileSize, from.MaxFileSize), cmp.Or(c.MaxTotalSize, from.MaxTotalSize)
	c.MaxFiles, c.MaxInline = cmp.Or(c.MaxFiles, from.MaxFiles), cmp.Or(c.MaxInline, from.MaxInline)
	return c
}
