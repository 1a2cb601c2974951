package sandbox

import (
	"github.com/hutch/hutch/runtime/internal/audit"
	"github.com/hutch/hutch/runtime/internal/egress"
	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
)

// Bounds are what a program that runs the Jobs of others needs to know of a policy. Zero and nil allow anything.
type Bounds struct {
	Limits job.Limits
	// Collect has ceilings for its sizes and its count.
	Collect             job.Collect
	Cases               int
	TTL                 job.Duration
	Seccomp, Workspaces []string
	NoSudo              bool
}

// ReadBounds reads the policy that the options name, if any.
func ReadBounds(options Options) (Bounds, error) {
	p, err := policy.Load(options.Policy)
	if p == nil || err != nil {
		return Bounds{}, err
	}
	collect := job.Collect{MaxFileSize: p.Collect.MaxFileSize, MaxTotalSize: p.Collect.MaxTotalSize, MaxFiles: p.Collect.MaxFiles, MaxInline: p.Collect.MaxInline}
	return Bounds{p.Limits, collect, p.Cases, p.TTL, p.Seccomp, p.Workspaces, p.Check(job.Job{Sudo: true}) != nil}, nil
}

// Apply holds a Job to the Limits, Collect and Cases as a policy would: it lowers a default, and refuses a Job that
// asks for more.
func (b Bounds) Apply(j job.Job) (job.Job, error) {
	p, c := policy.Policy{Limits: b.Limits, Cases: b.Cases}, b.Collect
	p.Collect.MaxFileSize, p.Collect.MaxTotalSize, p.Collect.MaxFiles, p.Collect.MaxInline = c.MaxFileSize, c.MaxTotalSize, c.MaxFiles, c.MaxInline
	j = p.Fit(j)
	return j, p.Check(j)
}

// NarrowHosts returns entries of an allow list that reach as much of wanted as allowed does, and nothing else. There
// are none unless an entry of allowed covers its host.
func NarrowHosts(allowed []string, wanted string) []string {
	return policy.Narrow(allowed, wanted, egress.IsPublic)
}

// CheckHosts refuses an allow list with an entry that is badly written.
func CheckHosts(entries []string) error { return egress.CheckList(entries) }

// Refuse returns the Result of a Job that the caller does not let run, and records it in the audit log.
func Refuse(j job.Job, options Options, err error) job.Result {
	result := job.ErrorResult(j, err)
	if failure := audit.Append(options.AuditLog, j, result); failure != nil {
		result.Warnings = append(result.Warnings, failure.Error())
	}
	return result
}
