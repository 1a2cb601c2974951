package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/hutch/hutch/runtime/job"
)

// Fit gives each field that the Job leaves unset, and whose default the policy forbids, a value that it allows.
// If the policy limits host paths, Fit also resolves their links, so that the path that is checked is the one used.
func (p *Policy) Fit(j job.Job) job.Job {
	if p == nil {
		return j
	}
	limits, usual := &j.Limits, j.WithDefaults()
	fit(&limits.Timeout, usual.Limits.Timeout, p.Limits.Timeout)
	fit(&limits.CPUTime, usual.Limits.CPUTime, p.Limits.CPUTime)
	fit(&limits.SetupTimeout, usual.Limits.SetupTimeout, p.Limits.SetupTimeout)
	if len(j.Cases) > 0 {
		fit(&limits.TotalTimeout, job.Forever, p.Limits.TotalTimeout)
	}
	fit(&limits.Memory, usual.Limits.Memory, p.Limits.Memory)
	fit(&limits.CPUs, usual.Limits.CPUs, p.Limits.CPUs)
	fit(&limits.Pids, usual.Limits.Pids, p.Limits.Pids)
	fit(&limits.Output, usual.Limits.Output, p.Limits.Output)
	fit(&limits.Stack, j.WithDefaults().Limits.Stack, p.Limits.Stack)
	fit(&limits.Disk, j.WithDefaults().Limits.Disk, p.Limits.Disk) // These two follow memory, which may just have moved
	fit(&j.Collect.MaxFileSize, usual.Collect.MaxFileSize, p.Collect.MaxFileSize)
	fit(&j.Collect.MaxTotalSize, usual.Collect.MaxTotalSize, p.Collect.MaxTotalSize)
	fit(&j.Collect.MaxFiles, usual.Collect.MaxFiles, p.Collect.MaxFiles)
	fit(&j.Collect.MaxInline, usual.Collect.MaxInline, p.Collect.MaxInline)
	choose(&j.Seccomp, usual.Seccomp, p.Seccomp)
	choose(&j.Collect.Workspace, usual.Collect.Workspace, p.Workspaces)
	if p.LimitsPaths() {
		return resolveHostPaths(j)
	}
	return j
}

func fit[T cmp.Ordered](limit *T, usual, ceiling T) {
	var unset T
	if *limit == unset && ceiling != unset && usual > ceiling {
		*limit = ceiling
	}
}

func choose(name *string, usual string, allowed []string) {
	if *name == "" && len(allowed) > 0 && !slices.Contains(allowed, usual) {
		*name = allowed[0]
	}
}

// Check refuses a Job that asks for more than the policy allows. Unset fields pass, so fill in the defaults and the
// image first; a step of a session may leave unset what was checked when the session was made. A checker or an
// interactor needs a Check of its own.
func (p *Policy) Check(j job.Job) error {
	if p == nil {
		return nil
	}
	return cmp.Or(
		atMost("limits.timeout", j.Limits.Timeout, p.Limits.Timeout),
		atMost("limits.cpu_time", j.Limits.CPUTime, p.Limits.CPUTime),
		atMost("limits.setup_timeout", j.Limits.SetupTimeout, p.Limits.SetupTimeout),
		atMost("limits.total_timeout", j.Limits.TotalTimeout, p.Limits.TotalTimeout),
		atMost("limits.memory", j.Limits.Memory, p.Limits.Memory),
		atMost("limits.cpus", j.Limits.CPUs, p.Limits.CPUs),
		atMost("limits.pids", j.Limits.Pids, p.Limits.Pids),
		atMost("limits.disk", j.Limits.Disk, p.Limits.Disk),
		atMost("limits.stack", j.Limits.Stack, p.Limits.Stack),
		atMost("limits.output", j.Limits.Output, p.Limits.Output),
		atMost("collect.max_file_size", j.Collect.MaxFileSize, p.Collect.MaxFileSize),
		atMost("collect.max_total_size", j.Collect.MaxTotalSize, p.Collect.MaxTotalSize),
		atMost("collect.max_files", j.Collect.MaxFiles, p.Collect.MaxFiles),
		atMost("collect.max_inline", j.Collect.MaxInline, p.Collect.MaxInline),
		p.checkCases(j.Cases),
		listed("image", j.Image, p.Images),
		listed("user", j.User, p.Users),
		p.checkSudo(j.Sudo),
		listed("workspace", j.Collect.Workspace, p.Workspaces),
		p.checkProfile(j.Seccomp),
		p.checkHosts(j.AllowHosts),
		p.checkHostPaths(j),
	)
}

func (p *Policy) checkCases(cases []job.Case) error {
	for i, each := range cases {
		if err := atMost(fmt.Sprintf("cases[%d].timeout", i), each.Timeout, p.Limits.Timeout); err != nil {
			return err
		}
	}
	return atMost("the number of cases", len(cases), p.Cases)
}

// ForbidsRoot reports whether no job may run as the sandbox's root, under any name.
func (p *Policy) ForbidsRoot() bool {
	return p != nil && p.Users != nil && !slices.Contains(p.Users, "root")
}

func (p *Policy) checkSudo(wanted bool) error {
	if wanted && (p.ForbidsRoot() || p.Sudo != nil && !*p.Sudo) {
		return job.Invalid("policy", "the policy does not allow sudo: leave it out")
	}
	return nil
}

// LongestTimeout returns the ceiling on a job's wall time.
func (p *Policy) LongestTimeout() job.Duration {
	if p == nil {
		return job.Forever
	}
	return cmp.Or(p.Limits.Timeout, job.Forever)
}

// CheckForward refuses connections to a session's ports, if the policy does.
func (p *Policy) CheckForward() error {
	if p != nil && p.Forward != nil && !*p.Forward {
		return refuse("the operator's policy does not allow forwarding a port: call the server from a step instead")
	}
	return nil
}

// CheckTTL refuses a lifetime of a session that is above the ceiling.
func (p *Policy) CheckTTL(ttl job.Duration) error {
	if p == nil {
		return nil
	}
	return atMost("ttl", ttl, p.TTL)
}

func atMost[T cmp.Ordered](field string, value, ceiling T) error {
	var none T
	if ceiling == none || value <= ceiling {
		return nil
	}
	return refuse("%s is %v, and the operator's policy allows at most %v", field, value, ceiling)
}

// listed accepts a name that is in the list, or that a glob there matches.
func listed(what, name string, allowed []string) error {
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	}
	if name == "" || allowed == nil || slices.ContainsFunc(allowed, matches) {
		return nil
	}
	return notAllowed(what, name, allowed)
}
