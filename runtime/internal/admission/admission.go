// Package admission turns a Job, the operator's options and a session's defaults into a checked value that nothing
// changes afterwards. It runs nothing, and needs no privilege.
package admission

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/profilename"
	"github.com/hutch/hutch/internal/suggest"
	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/hostfiles"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

// A compiler gets at least this much, so that a tight limit on the program is not one on its compiler too.
const (
	compileMemory job.Size = 512 << 20
	compilePids            = 256
)

// Admitted is a Job that was checked, with its defaults, and with what it names looked up.
type Admitted struct {
	job.Job
	// Options has its Home filled in.
	Options job.Options
	Sandbox instance.Spec
	// Lang is nil for a command.
	Lang    *languages.Language
	Profile *seccomp.Profile
	// RootForbidden also holds for an account that is root under another name.
	RootForbidden bool
	CompileLimits cgroup.Limits
	IsStep        bool
	IsCell        bool
	// NamesWorkdir is false for a Workdir that is inherited, or the default.
	NamesWorkdir bool
	// Role is "checker" or "interactor" for one of a job's Validators.
	Role string
	// StartsAsBuilt means that nothing in the Job changes how the image's interpreter starts, so an earlier start may serve.
	StartsAsBuilt bool
	// Buffered means that the program's output counts only as a whole, or where it flushes.
	Buffered bool
	// Validators are the Job's Checker and Interactor, each admitted as a job of its own.
	Validators Validators
	// Learn has the program's filter record what it uses.
	Learn bool
}

// Admit checks a Job that has a sandbox to itself, or that opens a session.
func Admit(j job.Job, options job.Options) (*Admitted, error) { return admit(j, options, nil) }

// RequireProgram refuses a Job that has nothing to run.
func RequireProgram(a *Admitted, err error) (*Admitted, error) {
	if err == nil && a.Lang == nil && len(a.Command) == 0 {
		return nil, job.Invalid("no_program", "the job has nothing to run: give it code and a language, or a command")
	}
	return a, err
}

// Bare is for a job of hutch's own, which has no image and is under no policy.
func Bare(j job.Job, options job.Options) (_ *Admitted, err error) {
	a := &Admitted{Job: j.WithDefaults(), Options: options}
	if a.Options.Home, err = host.Home(options.Home); err == nil {
		a.Profile, err = seccomp.Load(a.Seccomp, "")
	}
	if err == nil {
		a.derive(false)
	}
	return a, err
}

// admit checks a step together with what it inherits, since its operator may not be the one who made the session.
func admit(j job.Job, options job.Options, session *Session) (_ *Admitted, err error) {
	if err := cmp.Or(j.Validate(), CheckWaivers(options.AllowMissing), hostfiles.Check(options.Clamd, options.Out, options.Patch)); err != nil {
		return nil, err
	}
	if options.Home, err = host.Home(options.Home); err != nil {
		return nil, err
	}
	network, err := egressOf(j, options, session)
	if err != nil {
		return nil, err
	}
	j = withSecretHosts(j, session != nil)
	j.Secrets = nil // From here on, only the relay can reach the values.
	rules, err := policy.Load(options.Policy)
	if err == nil && options.RestrictPaths {
		j, err = policy.CheckPaths(j, options.AllowPaths)
	}
	namesWorkdir := j.Workdir != ""
	if j = withOpenEnd(j, options, rules); err == nil && session != nil {
		j, err = session.inherit(j)
	}
	if err != nil {
		return nil, err
	}
	a := &Admitted{Job: rules.Fit(j).WithDefaults(), Options: options, IsStep: session != nil, NamesWorkdir: namesWorkdir, RootForbidden: rules.ForbidsRoot()}
	if err := a.findLanguage(); err != nil {
		return nil, err
	}
	if err := cmp.Or(rules.Check(a.Job), a.checkPlaces()); err != nil {
		return nil, err
	}
	if session != nil && profilename.IsFile(session.Job.Seccomp) {
		a.Profile = session.Profile // Its file may have changed since.
	} else if a.Profile, err = seccomp.Load(a.Seccomp, a.Language); err != nil {
		return nil, job.Invalid("bad_profile", "%v", err)
	}
	a.CompileLimits = compileLimits(a.Limits, rules)
	a.derive(options.RestrictPaths || rules.LimitsPaths())
	a.Sandbox.Egress = network
	if a.Validators, err = admitValidators(a.Job, options); err != nil {
		return nil, err
	}
	return a, nil
}

// withOpenEnd gives a job that runs in the background, or for someone at a terminal, all the time that the policy allows.
func withOpenEnd(j job.Job, options job.Options, rules *policy.Policy) job.Job {
	if j.Background || !j.TTY.IsZero() && options.Resize != nil {
		j.Limits.Timeout = cmp.Or(j.Limits.Timeout, rules.LongestTimeout())
	}
	return j
}

// derive fills in what follows from the rest. Paths that were checked must have no links when they are opened.
func (a *Admitted) derive(pathsChecked bool) {
	if a.IsCell = a.SessionID != "" && a.Lang != nil && a.Lang.RunsAsCell(a.Code) && !a.Background && a.TTY.IsZero() && a.TestCode == ""; a.Cell != nil {
		a.IsCell = *a.Cell
	}
	a.StartsAsBuilt, a.Buffered = startsAsBuilt(a.Job) && a.withinDefault(), (len(a.Cases) > 0 || a.Options.Buffered) && !a.MergeStderr
	a.Sandbox = instance.Spec{
		Home: a.Options.Home, Image: a.Image, AllowMissing: a.Options.AllowMissing,
		Limits: cgroup.Limits{Memory: int64(a.Limits.Memory), CPUs: a.Limits.CPUs, Pids: a.Limits.Pids}, Disk: int64(a.Limits.Disk),
		Mounts: a.Mounts, User: a.User, Sudo: a.Sudo, ImageAsIs: a.Options.ImageAsIs, NoSymlinks: pathsChecked, AllowHosts: a.AllowHosts, SharedLimits: len(a.Setup) > 0,
	}
}

func compileLimits(l job.Limits, rules *policy.Policy) cgroup.Limits {
	limits := cgroup.Limits{Memory: int64(max(l.Memory, compileMemory)), CPUs: l.CPUs, Pids: max(l.Pids, compilePids)}
	if rules != nil {
		limits.Memory = min(limits.Memory, cmp.Or(int64(rules.Limits.Memory), limits.Memory))
		limits.Pids = min(limits.Pids, cmp.Or(rules.Limits.Pids, limits.Pids))
	}
	return limits
}

// MostMemory is the most that the limits of what runs at one time add up to.
func (a *Admitted) MostMemory() int64 {
	most := int64(a.Limits.Memory)
	if interactor := a.Validators.Interactor; interactor != nil {
		most = max(most+int64(interactor.Limits.Memory), interactor.MostMemory())
	}
	if checker := a.Validators.Checker; checker != nil {
		most = max(most, checker.MostMemory())
	}
	if a.Lang != nil && len(a.Lang.Compile) > 0 {
		most = max(most, a.CompileLimits.Memory)
	}
	return most
}

// findLanguage also settles the image. Beside a command, a language only chooses that.
func (a *Admitted) findLanguage() error {
	if a.Language == "" && a.Code == "" && a.Filename == "" {
		a.Image = cmp.Or(a.Image, "base")
		return nil
	}
	table, err := languages.Load(a.Options.Home)
	if err != nil {
		return err
	}
	var language *languages.Language
	if a.Language != "" {
		language, err = table.Find(a.Language)
	} else {
		language, err = table.Detect(a.Filename, a.Code)
	}
	if err != nil {
		return job.Invalid("unknown_language", "%v", err)
	}
	a.Language, a.Image = language.Name, cmp.Or(a.Image, language.Image)
	if len(a.Command) == 0 {
		a.Lang = language
	}
	return nil
}

func (a *Admitted) checkPlaces() error {
	for _, mount := range a.Mounts {
		if path := filepath.Clean(mount.Path); container.Reserved(path) {
			return job.Invalid("bad_mount", "a mount cannot cover %.200q, which is the sandbox's own: choose another path", path)
		}
	}
	if container.Reserved(a.Workdir) {
		return job.Invalid("bad_field", "workdir: %.200q is on a file system of the sandbox's own: choose another folder", a.Workdir)
	}
	if a.Lang == nil && a.AllowedImports != nil && len(a.Command) > 0 {
		return job.Invalid("conflict", "allowed_imports cannot be checked for a command: give the program as code")
	}
	return nil
}

// Waivable returns the protections that an operator may let a job run without.
func Waivable() []string { return []string{"memory", "swap", "cpus", "pids", "disk"} }

// CheckWaivers returns an error for a name that is not among the Waivable.
func CheckWaivers(names []string) error {
	waivable := Waivable()
	for _, name := range names {
		if !slices.Contains(waivable, name) {
			return job.Invalid("bad_usage", "--allow-missing takes %s, not %.40q: did you mean %q?", strings.Join(waivable, ", "), name, suggest.Nearest(name, waivable))
		}
	}
	return nil
}
