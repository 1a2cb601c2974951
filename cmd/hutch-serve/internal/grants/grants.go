// Package grants holds requests to what the operator has granted, in flags or a policy. Unlike a policy alone, it grants
// nothing by silence.
package grants

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

// SnapshotPrefix starts the names of the images that are snapshots of sandboxes.
const SnapshotPrefix = "e2b-snapshot-"

const (
	defaultCases = 1000
	// keptOutput is small, since a sandbox's output is streamed and nobody reads it from a Result.
	keptOutput job.Size = 64 << 10
)

// defaults hold where neither a flag nor the policy says otherwise.
var defaults = job.Limits{
	Timeout: job.Duration(5 * time.Minute), SetupTimeout: job.Duration(5 * time.Minute),
	Memory: 2 << 30, CPUs: 2, Pids: 1024, Disk: 2 << 30, Output: 16 << 20,
}

// Grants is safe for concurrent use. It reads the policy for each request.
type Grants struct {
	// Options allow no host path but the operator's.
	Options sandbox.Options
	// Hosts is all that any sandbox may reach.
	Hosts []string
	flags job.Limits
}

// New refuses settings under which nothing could run, or a sandbox could reach the server at its address.
func New(options sandbox.Options, flags job.Limits, hosts []string, server netip.AddrPort) (*Grants, error) {
	options.RestrictPaths = true
	_, err := sandbox.ReadBounds(options)
	err = cmp.Or(err, job.Job{Limits: flags}.Validate(), sandbox.CheckHosts(hosts), checkOutOfReach(hosts, server))
	return &Grants{Options: options, Hosts: hosts, flags: flags}, err
}

// IsSnapshot goes by an image's name, whose letter case does not matter.
func IsSnapshot(image string) bool { return strings.HasPrefix(strings.ToLower(image), SnapshotPrefix) }

// Job returns the Job as it may run, or refuses it.
func (g *Grants) Job(j job.Job) (_ job.Job, err error) {
	bounds, err := sandbox.ReadBounds(g.Options)
	if err = cmp.Or(err, j.Validate(), checkNames(j, bounds)); err != nil {
		return j, err
	}
	if j.AllowHosts, err = Narrow(g.Hosts, j.AllowHosts); err != nil {
		return j, err
	}
	j.Secrets = slices.Clone(j.Secrets)
	for i := range j.Secrets { // A secret's hosts are thereby allowed.
		if j.Secrets[i].Hosts, err = Narrow(g.Hosts, j.Secrets[i].Hosts); err != nil {
			return j, err
		}
	}
	for _, program := range []**job.Program{&j.Checker, &j.Interactor} {
		if *program, err = g.program(*program); err != nil {
			return j, err
		}
	}
	if bounds.Workspaces == nil {
		j.Collect.Store = new(false)
	}
	usual, c := job.Job{}.WithDefaults().Collect, &bounds.Collect
	c.MaxFileSize, c.MaxTotalSize = cmp.Or(c.MaxFileSize, usual.MaxFileSize), cmp.Or(c.MaxTotalSize, usual.MaxTotalSize)
	c.MaxFiles, c.MaxInline = cmp.Or(c.MaxFiles, usual.MaxFiles), cmp.Or(c.MaxInline, usual.MaxInline)
	bounds.Limits, bounds.Cases = firstOf(lowerOf(g.flags, bounds.Limits), defaults), cmp.Or(bounds.Cases, defaultCases)
	bounds.Limits.TotalTimeout = cmp.Or(bounds.Limits.TotalTimeout, bounds.Limits.Timeout)
	return bounds.Apply(j)
}

// program holds a checker or an interactor, which may be nil, to the same as its Job.
func (g *Grants) program(p *job.Program) (*job.Program, error) {
	if p == nil {
		return nil, nil
	}
	j, err := g.Job(p.Job())
	granted := *p
	granted.Limits = j.Limits
	return &granted, err
}

// checkNames refuses what belongs to the host, unless the policy has a list for it, which then decides.
func checkNames(j job.Job, bounds sandbox.Bounds) error {
	stored := func(input job.Input) bool { return input.WorkspaceRef != "" }
	switch {
	case j.SessionID != "":
		return refuse("session_id: a Job on the server has a fresh sandbox: leave it out")
	case IsSnapshot(j.Image):
		return refuse("image: a snapshot serves only as an E2B template: choose another image")
	case bounds.Seccomp == nil && !slices.Contains([]string{"", "default", "strict"}, j.Seccomp):
		return refuse("seccomp: the server allows default and strict, not %.200q: the operator can list others in a policy", j.Seccomp)
	case bounds.Workspaces == nil && (j.Collect.Workspace != "" || j.Collect.Store != nil && *j.Collect.Store || slices.ContainsFunc(j.Files, stored)):
		return refuse("the server gives Jobs no workspace: send and take files inline, or have the operator list workspaces in a policy")
	}
	return nil
}

// Session returns the settings of a sandbox that lasts, and the longest that it may have left to live.
func (g *Grants) Session() (job.Job, time.Duration, error) {
	bounds, err := sandbox.ReadBounds(g.Options)
	size := defaults
	size.Timeout, size.Output = job.Forever, keptOutput
	j := job.Job{Limits: lowerOf(firstOf(g.flags, size), bounds.Limits), Sudo: !bounds.NoSudo}
	return j, time.Duration(cmp.Or(bounds.TTL, job.Forever)), err
}

func refuse(format string, args ...any) error { return job.Invalid("policy", format, args...) }

// firstOf takes each limit from a, unless it is unset there.
func firstOf(a, b job.Limits) job.Limits {
	a.Timeout, a.SetupTimeout, a.Output = cmp.Or(a.Timeout, b.Timeout), cmp.Or(a.SetupTimeout, b.SetupTimeout), cmp.Or(a.Output, b.Output)
	a.TotalTimeout = cmp.Or(a.TotalTimeout, b.TotalTimeout)
	a.Memory, a.CPUs, a.Pids, a.Disk = cmp.Or(a.Memory, b.Memory), cmp.Or(a.CPUs, b.CPUs), cmp.Or(a.Pids, b.Pids), cmp.Or(a.Disk, b.Disk)
	return a
}

// lowerOf takes each limit from where it is lower, or alone is set.
func lowerOf(a, b job.Limits) job.Limits {
	a, b = firstOf(a, b), firstOf(b, a)
	a.Timeout, a.SetupTimeout, a.Output = min(a.Timeout, b.Timeout), min(a.SetupTimeout, b.SetupTimeout), min(a.Output, b.Output)
	a.Memory, a.CPUs, a.Pids, a.Disk = min(a.Memory, b.Memory), min(a.CPUs, b.CPUs), min(a.Pids, b.Pids), min(a.Disk, b.Disk)
	return a
}
