package engine

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/suggest"
	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

const (
	userID = 1000
	// A compiler gets at least this much, so that a tight limit on the program is not one on its compiler too.
	compileMemory job.Size = 512 << 20
	compilePids            = 256
)

// Waivable returns the protections that an operator may let a job run without.
func Waivable() []string { return []string{"memory", "swap", "cpus", "pids", "disk"} }

// An order is a Job that has been admitted: checked, with its defaults, and with what it names looked up.
type order struct {
	job.Job
	options Options
	home    string
	// language is nil for a command.
	language *languages.Language
	profile  *seccomp.Profile
	// pathsChecked means that host paths have no links, and must have none when they are opened.
	pathsChecked  bool
	compileLimits cgroup.Limits

	// isStep is set for a step of a lasting sandbox.
	isStep bool
	// bare is set for a job that has no image.
	bare bool
	// learned, if not nil, gathers the profile that each run step used.
	learned *[]*seccomp.Profile
	// begun is set once anything of the job has run, after which it cannot be tried again.
	begun bool
}

// Admit returns the Job as it would run, or the reason why it may not.
func Admit(j job.Job, options Options) (job.Job, error) {
	o, err := admit(j, options)
	if err != nil {
		return j, err
	}
	return o.Job, nil
}

// admitProgram is admit for a Job that must have something to run.
func admitProgram(j job.Job, options Options) (*order, error) {
	return requireProgram(admit(j, options))
}

func requireProgram(o *order, err error) (*order, error) {
	if err == nil && o.language == nil && len(o.Command) == 0 {
		return nil, job.Invalid("no_program", "the job has nothing to run: give it code and a language, or a command")
	}
	return o, err
}

func admit(j job.Job, options Options) (*order, error) { return admitInto(nil, j, options) }

// admitInto admits a step of a lasting sandbox, or with none a job by itself. A step is checked together with what it
// inherits, since its operator may not be the one who started the sandbox.
func admitInto(s *Sandbox, j job.Job, options Options) (*order, error) {
	if err := cmp.Or(j.Validate(), CheckWaivers(options.AllowMissing), collect.Check(options.Clamd, options.Out, options.Patch)); err != nil {
		return nil, err
	}
	home, err := host.Home(options.Home)
	if err != nil {
		return nil, err
	}
	rules, err := policy.Load(options.Policy)
	if err != nil {
		return nil, err
	}
	if options.RestrictPaths {
		if j, err = policy.CheckPaths(j, options.AllowPaths); err != nil {
			return nil, err
		}
	}
	if s != nil {
		if err := s.checkFixed(j); err != nil {
			return nil, err
		}
		j = s.inherit(j)
	}
	o := &order{Job: rules.Fit(j).WithDefaults(), options: options, home: home, isStep: s != nil, pathsChecked: options.RestrictPaths || rules.LimitsPaths()}
	if err := o.findLanguage(); err != nil {
		return nil, err
	}
	if err := cmp.Or(rules.Check(o.Job), o.checkPlaces()); err != nil {
		return nil, err
	}
	if s != nil && !isBuiltin(s.opening.profile) {
		o.profile = s.opening.profile // Its file may have changed since.
	} else if o.profile, err = seccomp.Load(o.Seccomp, o.Language); err != nil {
		return nil, job.Invalid("bad_profile", "%v", err)
	}
	o.compileLimits = cgroup.Limits{Memory: int64(max(o.Limits.Memory, compileMemory)), CPUs: o.Limits.CPUs, Pids: max(o.Limits.Pids, compilePids)}
	if rules != nil {
		o.compileLimits.Memory = min(o.compileLimits.Memory, cmp.Or(int64(rules.Limits.Memory), o.compileLimits.Memory))
		o.compileLimits.Pids = min(o.compileLimits.Pids, cmp.Or(rules.Limits.Pids, o.compileLimits.Pids))
	}
	return o, nil
}

// findLanguage also settles the image. Beside a command, a language only chooses that.
func (o *order) findLanguage() error {
	if o.Language == "" && o.Code == "" && o.Filename == "" {
		o.Image = cmp.Or(o.Image, "base")
		return nil
	}
	table, err := languages.Load(o.home)
	if err != nil {
		return err
	}
	var language *languages.Language
	if o.Language != "" {
		language, err = table.Find(o.Language)
	} else {
		language, err = table.Detect(o.Filename, o.Code)
	}
	if err != nil {
		return job.Invalid("unknown_language", "%v", err)
	}
	o.Language, o.Image = language.Name, cmp.Or(o.Image, language.Image)
	if len(o.Command) == 0 {
		o.language = language
	}
	return nil
}

func (o *order) checkPlaces() error {
	for _, mount := range o.Mounts {
		if path := filepath.Clean(mount.Path); path == "/" || container.Reserved(path) {
			return job.Invalid("bad_mount", "a mount cannot cover %.200q, which is the sandbox's own: choose another path", path)
		}
	}
	if container.Reserved(o.Workdir) {
		return job.Invalid("bad_field", "workdir: %.200q is on a file system of the sandbox's own: choose another folder", o.Workdir)
	}
	if o.language == nil && o.AllowedImports != nil && len(o.Command) > 0 {
		return job.Invalid("conflict", "allowed_imports cannot be checked for a command: give the program as code")
	}
	return nil
}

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

// waive returns an error unless the operator has allowed the job to run without a protection that the host lacks.
func (o *order) waive(name, why string) error {
	if slices.Contains(o.options.AllowMissing, name) {
		return nil
	}
	message := "this host cannot limit " + name + ": " + why + "; or run without that limit, with --allow-missing " + name
	return &job.Error{Status: job.SandboxError, Reason: "missing_protection", Message: message}
}

// id is the job's uid and gid.
func (o *order) id() int {
	if o.User == "root" {
		return 0
	}
	return userID
}

func (o *order) limits() cgroup.Limits {
	return cgroup.Limits{Memory: int64(o.Limits.Memory), CPUs: o.Limits.CPUs, Pids: o.Limits.Pids}
}

// needsDisk reports whether the scratch is too large to be held in memory.
func (o *order) needsDisk() bool { return o.Limits.Disk > o.Limits.Memory/2 }

// sharedMemory is the size of /dev/shm. With a scratch of at most half, no tmpfs can leave the job without memory.
func (o *order) sharedMemory() int64 { return int64(o.Limits.Memory / 4) }

func (o *order) filterOptions() seccomp.Options {
	return seccomp.Options{CacheDir: filepath.Join(o.home, "cache")}
}
