package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/audit"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/inputs"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/internal/secret"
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
	// Layers and Restore, as in an [instance.Spec], start it from a checkpoint. They go with Resume.
	Layers  []string
	Restore func(*overlay.Root) error
	// Secrets, if set, holds the Job's and outlives the sandbox.
	Secrets *secret.Set
	// Logs takes what processes print after their step has ended, from several goroutines.
	Logs io.Writer
}

// Session is a sandbox that takes many steps. Step is called one at a time, and Close beside nothing but Tidy. The rest may be
// called beside them.
type Session struct {
	defaults admission.Session
	runner   *runner.Runner
	sandbox  *instance.Instance
	// Contexts holds the named interpreters.
	Contexts Contexts
}

// Start opens a Session, writes the Job's inputs and runs its setup. Unless the Result is ok there is no Session.
func Start(ctx context.Context, j job.Job, options job.Options, storage Storage) (*Session, job.Result, error) {
	if storage.Resume {
		j.Files, j.Setup = nil, nil
	}
	if err := audit.Check(options.AuditLog); err != nil {
		result, err := resultOf(j, runner.Report{}, err)
		return nil, result, err
	}
	s, report := &Session{}, runner.Report{}
	a, err := admission.Admit(j, options)
	if err == nil {
		a.Sandbox.Egress.Secrets = cmp.Or(storage.Secrets, a.Sandbox.Egress.Secrets)
		s.defaults = admission.Session{Job: a.Job, Profile: a.Profile, Options: options, Egress: a.Sandbox.Egress}
		// The default paths to collect follow each step's own workdir.
		s.defaults.Job.ID, s.defaults.Job.Files, s.defaults.Job.Setup, s.defaults.Job.Collect = nil, nil, nil, j.Collect
		if chosen := a.Collect.Workspace; chosen != j.WithDefaults().Collect.Workspace {
			s.defaults.Job.Collect.Workspace = chosen // The policy chose it, and clients must be able to find it.
		}
		j = a.Job
		report, err = s.open(ctx, a, storage)
		report = withEgress(report, a)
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
	if a.Code != "" || len(a.Command) > 0 || len(a.Cases) > 0 || a.TestCode != "" {
		return report, job.Invalid("conflict", "a sandbox is started without a program: run that as its first step, or give it as setup")
	} else if err := ctx.Err(); err != nil {
		return report, err
	}
	spec := a.Sandbox
	spec.SharedLimits, spec.Dir, spec.Image, spec.NoSymlinks = true, storage.Dir, cmp.Or(storage.ImageDigest, spec.Image), spec.NoSymlinks || storage.Resume
	spec.Layers, spec.Restore = storage.Layers, storage.Restore
	if s.sandbox, err = instance.Open(spec, languages.Drivers()); err != nil {
		return report, err
	}
	s.runner = runner.New(s.sandbox, runner.Config{Persistent: true, Workdir: a.Workdir, Env: a.Env, Logs: storage.Logs})
	s.Contexts.session = s
	s.sandbox.OnClose(s.Contexts.close)
	s.runner.Files.Unlisted = len(a.Collect.Paths) == 0
	if storage.Resume {
		_ = inputs.ClearStaging(s.sandbox.Files()) // The next put clears it too.
		s.runner.ClearBackground()
	}
	if report, err = s.runner.Prepare(ctx, a); err != nil || !report.OK() || storage.Dir == "" || storage.Resume && storage.Restore == nil {
		return report, err
	}
	// These make it fit to be resumed.
	store, err := images.Open(spec.Home)
	if err == nil {
		err = store.Pin(s.sandbox.Base.Image, storage.Dir)
	}
	if err == nil && !storage.Resume {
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

// Release takes back what the step was given beyond the session's limits.
func (s steps) Release(*runner.Runner) error {
	sandbox := s.session.sandbox
	return sandbox.SetLimits(sandbox.Spec.Limits.CPUs, sandbox.Spec.Limits.Pids)
}

// Tidy clears up after a step and prepares for the next, which would otherwise wait for both. No Step may be under way.
func (s *Session) Tidy() { s.sandbox.Processes.Tidy() }

// SetPaused freezes every process and clock, or lets them go on.
func (s *Session) SetPaused(paused bool) error { return s.sandbox.Processes.SetPaused(paused) }

// Dial connects to a port of the sandbox's loopback.
func (s *Session) Dial(ctx context.Context, port int) (net.Conn, error) {
	return s.sandbox.Dial(ctx, port)
}

// Recoverable reports whether the host had no room for the files and now has, so that the Session should be resumed.
func (s *Session) Recoverable() bool { return s.sandbox.Root.Recoverable() }

// Gone is closed once the sandbox has died or been closed.
func (s *Session) Gone() <-chan struct{} { return s.sandbox.Guest.Gone() }

// Close kills everything inside and removes the sandbox. The Storage stays.
func (s *Session) Close() error { return s.sandbox.Close() }
