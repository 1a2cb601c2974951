package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/audit"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/inputs"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/job"
)

// Storage is where a session keeps its files.
type Storage struct {
	// Dir holds the files and baselines, so that they outlive the process. With "" they do not.
	Dir string
	// Resume starts again on the files in Dir, without inputs or setup. The sources of mounts must have no links.
	Resume bool
	// ImageDigest, if set, stands for the Job's image, whose name may have moved on.
	ImageDigest string
	// Logs takes what processes print after their step has ended, from several goroutines.
	Logs io.Writer
}

// Session is a sandbox that takes many steps. Its methods must be called one at a time, but for Gone.
type Session struct {
	defaults admission.Session
	runner   *runner.Runner
	sandbox  *instance.Instance
}

// Start opens a Session, writes the Job's inputs and runs its setup. Unless the Result is ok there is no Session.
func Start(ctx context.Context, j job.Job, options job.Options, storage Storage) (*Session, job.Result, error) {
	if storage.Resume {
		j.Files, j.Setup, options.AuditLog = nil, nil, ""
	}
	if err := audit.Check(options.AuditLog); err != nil {
		return nil, job.ErrorResult(j, err), err
	}
	s, report := &Session{}, runner.Report{}
	a, err := admission.Admit(j, options)
	if err == nil {
		s.defaults = admission.Session{Job: a.Job, Profile: a.Profile}
		// The default paths to collect follow each step's own workdir.
		s.defaults.Job.ID, s.defaults.Job.Files, s.defaults.Job.Setup, s.defaults.Job.Collect = nil, nil, nil, j.Collect
		j = a.Job
		report, err = s.open(ctx, a, storage)
	}
	result, err := conclude(j, report, err, options.AuditLog)
	if result.Success {
		return s, result, nil
	} else if s.sandbox != nil {
		result.Warnings = warnOfLeftovers(report, s.Close()).Warnings
	}
	return nil, result, err
}

func (s *Session) open(ctx context.Context, a *admission.Admitted, storage Storage) (report runner.Report, err error) {
	if a.Code != "" || len(a.Command) > 0 || len(a.Cases) > 0 {
		return report, job.Invalid("conflict", "a sandbox is started without a program: run that as its first step, or give it as setup")
	} else if err := ctx.Err(); err != nil {
		return report, err
	}
	spec := a.Sandbox
	spec.SharedLimits, spec.Dir, spec.Image, spec.NoSymlinks = true, storage.Dir, cmp.Or(storage.ImageDigest, spec.Image), spec.NoSymlinks || storage.Resume
	if s.sandbox, err = instance.Open(spec, languages.Drivers()); err != nil {
		return report, err
	}
	s.runner = runner.New(s.sandbox, runner.Config{Persistent: true, Workdir: a.Workdir, Env: a.Env, Logs: storage.Logs})
	if storage.Resume {
		_ = inputs.ClearStaging(s.sandbox.Files()) // The next put clears it too.
	}
	if report, err = s.runner.Prepare(ctx, a); err != nil || !report.OK() || storage.Dir == "" || storage.Resume {
		return report, err
	}
	// These make it fit to be resumed.
	store, err := images.Open(spec.Home)
	if err == nil {
		err = store.Pin(s.sandbox.Base.Image, storage.Dir)
	}
	if err == nil {
		err = s.runner.Files.MarkSetup(ctx, s.runner.Files.Request(a, nil))
	}
	return report, err
}

// Defaults is the Job that steps inherit from, and that resumes the Session.
func (s *Session) Defaults() job.Job { return s.defaults.Job }

// Step runs one job. What it leaves unset is the session's.
func (s *Session) Step(ctx context.Context, j job.Job, options job.Options) (job.Result, error) {
	return run(ctx, steps{s}, j, options)
}

// steps provides each job with the same sandbox.
type steps struct{ session *Session }

func (s steps) admit(j job.Job, options job.Options) (*admission.Admitted, error) {
	return s.session.defaults.Admit(j, options)
}

func (s steps) lend(_ context.Context, a *admission.Admitted, use work) (runner.Report, error) {
	if len(a.Cases) > 0 {
		return runner.Report{}, job.Invalid("conflict", "each of cases runs in a fresh sandbox, so not as a step: run the job by itself")
	}
	report, err := use(s)
	if errors.Is(err, guest.ErrBroken) {
		_ = s.session.sandbox.Guest.Close() // It is of no more use, and its owner can start another on the same files.
		<-s.session.Gone()
	}
	return report, err
}

func (s steps) Open(a *admission.Admitted, _ *overlay.Root) (*runner.Runner, error) {
	sandbox := s.session.sandbox
	return s.session.runner, cmp.Or(sandbox.Root.Intact(), sandbox.SetLimits(a.Limits.CPUs, a.Limits.Pids))
}

func (steps) Release(*runner.Runner) error { return nil }

// Changes lists every change since the setup.
func (s *Session) Changes(ctx context.Context, c job.Collect, options job.Options) (job.Result, error) {
	var changes collect.Changes
	a, err := s.defaults.Admit(job.Job{Collect: c}, options)
	if err == nil {
		changes, err = s.runner.Files.SinceSetup(ctx, s.runner.Files.Request(a, nil))
	}
	result, _ := resultOf(job.Job{}, runner.Report{}.With(runner.Ending{}, changes), err) // A cancellation is an error here.
	return result, err
}

// Put writes files as a Job's inputs are written. Unless asChange is set, Changes then compares with them.
func (s *Session) Put(ctx context.Context, files []job.Input, asChange bool, options job.Options) (warnings []string, err error) {
	a, err := s.defaults.Admit(job.Job{Files: files}, options)
	if err = cmp.Or(err, s.sandbox.Root.Intact()); err != nil {
		return nil, err
	}
	var setup *collect.Request
	if !asChange {
		setup = new(s.runner.Files.Request(a, nil))
	}
	warnings, err = s.runner.Files.Put(ctx, a, setup)
	return warnings, cmp.Or(s.sandbox.Root.Sync(), err)
}

// Frozen calls use with the sandbox's root, which is hostile, while nothing runs there.
func (s *Session) Frozen(use func(root *os.File) error) error {
	return s.sandbox.Processes.Frozen(func() error {
		if err := s.sandbox.Root.Sync(); err != nil {
			return err
		}
		return use(s.sandbox.Root.Dir)
	})
}

// Salvage is Frozen, but calls use even on files that cannot be trusted. Its error then says so.
func (s *Session) Salvage(use func(root *os.File) error) error {
	return s.sandbox.Processes.Frozen(func() error { return cmp.Or(s.sandbox.Root.Sync(), use(s.sandbox.Root.Dir)) })
}

// Commit makes an image of the sandbox's files, and returns its digest.
func (s *Session) Commit(ctx context.Context, name string) (digest string, err error) {
	store, err := images.Open(s.sandbox.Spec.Home)
	if err != nil {
		return "", err
	}
	err = s.Frozen(func(*os.File) (err error) {
		digest, err = store.Commit(ctx, name, s.sandbox.Base.Image, s.sandbox.Root.Upper, s.sandbox.Root.Dir)
		return err
	})
	return digest, err
}

// Recoverable reports whether the host had no room for the files and now has, so that the Session should be resumed.
func (s *Session) Recoverable() bool { return s.sandbox.Root.Recoverable() }

// Gone is closed once the sandbox has died or been closed.
func (s *Session) Gone() <-chan struct{} { return s.sandbox.Guest.Gone() }

// Close kills everything inside and removes the sandbox. The Storage stays.
func (s *Session) Close() error { return s.sandbox.Close() }
