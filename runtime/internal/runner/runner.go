// Package runner takes one job through a sandbox that it is given: inputs, setup, compiling, the run, and collecting.
// It does not know whether the sandbox is cold or warm, or how a session is kept.
package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/buildcache"
	"github.com/hutch/hutch/runtime/internal/cell"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
)

// A Source gives sandboxes, and takes them back.
type Source interface {
	// Open's sandbox starts with what was written in below, unless that is nil.
	Open(a *admission.Admitted, below *overlay.Root) (*Runner, error)
	Release(*Runner) error
}

// Runner runs jobs in one sandbox: one at a time, but for those in the background.
type Runner struct {
	Sandbox *instance.Instance
	Files   *Files
	config  Config
	cells   *cell.Interpreters
	// compiling lets one compiler run at a time, since each has limits of its own.
	compiling chan struct{}
}

// Config holds what outlasts one job.
type Config struct {
	// Persistent is for a sandbox that takes many jobs, whose processes live on.
	Persistent bool
	// Workdir and Env are the sandbox's own, with which interpreters start.
	Workdir string
	Env     map[string]string
	// Logs takes what processes print after their phase has ended. It may be nil.
	Logs io.Writer
	// Builds, unless nil, has what compilers wrote in other sandboxes. This one must then be fresh.
	Builds *buildcache.Cache
}

// New returns a Runner that is closed with the sandbox.
func New(sandbox *instance.Instance, config Config) *Runner {
	r := &Runner{Sandbox: sandbox, Files: newFiles(sandbox, config.Persistent), config: config, compiling: make(chan struct{}, 1)}
	r.cells = &cell.Interpreters{Sandbox: sandbox, Persistent: config.Persistent}
	sandbox.OnClose(r.cells.Close)
	return r
}

// Run takes a job from its inputs to its changed files. With an error, the Report has what was found until then.
func (r *Runner) Run(ctx context.Context, a *admission.Admitted) (Report, error) {
	report, err := r.Prepare(ctx, a)
	if err != nil || !report.OK() {
		return report, err
	}
	streams := streamsOf(a)
	if a.IsCell {
		ending, changes, err := r.Files.track(ctx, r.Files.Request(a, nil), func() (Ending, error) { return r.runCell(ctx, a, streams, report.Denied) })
		return report.With(ending, changes), err
	}
	program, ending, err := r.Build(ctx, a, report.Denied)
	if r.config.Persistent {
		defer r.discard(program)
	}
	var changes collect.Changes
	if err == nil && ending.OK() {
		report.Compilation = program.compilation
		ending, changes, err = r.RunProgram(ctx, a, program, Invocation{Streams: streams, Collect: a.Collect, Denied: ending.Denied})
	}
	return report.With(ending, changes), err
}

// Prepare writes the inputs and runs the setup commands.
func (r *Runner) Prepare(ctx context.Context, a *admission.Admitted) (Report, error) {
	report, err := r.Describe(a)
	if err = errors.Join(err, r.makeWorkdir(ctx, a)); err != nil {
		return report, err
	}
	warnings, err := r.Files.Put(ctx, a, nil)
	if report.Warnings = append(report.Warnings, warnings...); err != nil || len(a.Setup) == 0 {
		return report, err
	}
	report.Ending, err = r.Files.exempt(ctx, func() (Ending, error) { return r.runSetup(ctx, a) })
	return report, err
}

// Describe starts a Report with the isolation around a job, and the sandbox's warnings that are still untold.
func (r *Runner) Describe(a *admission.Admitted) (report Report, err error) {
	filter, err := r.filterFor(a, verdict.Run)
	if err != nil {
		return report, err
	}
	sandbox := r.Sandbox
	report.Isolation = job.Isolation{
		Cgroup: sandbox.Base.Cgroups.Version, Seccomp: filter.Name, SeccompSHA256: filter.SHA256, ImageDigest: sandbox.Base.Image.Digest,
		Network: "none", Disk: "quota", Warm: sandbox.Cloned, Missing: sandbox.Missing,
	}
	if len(sandbox.Spec.AllowHosts) > 0 {
		report.Isolation.Network = "allow_list"
	}
	if sandbox.DiskWatched {
		report.Isolation.Disk = "watched"
	}
	if !a.Background {
		report.Warnings, sandbox.Warnings = append(sandbox.Warnings, sandbox.TakeDiskWarnings()...), nil
	}
	return report, nil
}

// makeWorkdir gives the job a folder of the image that it could not write to.
func (r *Runner) makeWorkdir(ctx context.Context, a *admission.Admitted) error {
	account, err := accountOf(r.Sandbox, a)
	if err != nil || r.Sandbox.Mounted(a.Workdir) {
		return err
	}
	stat, exists := r.Sandbox.Files().Stat(a.Workdir)
	switch owner := host.SandboxIDBase() + account.UID; {
	case !exists || stat.Mode&unix.S_IFMT != unix.S_IFDIR:
		return r.Files.Write(ctx, []string{a.Workdir}, nil, func() error { return r.Sandbox.Writer(account).MkdirAll(a.Workdir) })
	case account.UID == 0 || int(stat.Uid) == owner || stat.Mode&0o003 == 0o003 || a.Workdir != r.config.Workdir:
		return nil
	default:
		return r.Sandbox.Files().Own(a.Workdir, owner, host.SandboxIDBase()+account.GID, stat.Mode&0o7777|0o700)
	}
}

func (r *Runner) runSetup(ctx context.Context, a *admission.Admitted) (ending Ending, err error) {
	shell, left := instance.Shell(r.Sandbox.Files()), a.Limits.SetupTimeout
	for _, command := range a.Setup {
		began := r.Sandbox.Processes.Now()
		setup := phase{kind: verdict.Setup, name: fmt.Sprintf("the setup command %.200q", command), argv: []string{shell, "-c", command}, wallTime: left}
		if ending, err = r.runAside(ctx, a, setup, ending.Denied); err != nil || !ending.OK() {
			break
		}
		if left != job.Forever {
			left -= job.Duration(r.Sandbox.Processes.Now().Sub(began))
		}
	}
	return ending.aside(err), err
}

// streamsOf has a nil Stdin when the program has no input.
func streamsOf(a *admission.Admitted) process.Streams {
	streams := process.Streams{Stdin: a.Options.Stdin, Stdout: a.Options.Stdout, Stderr: a.Options.Stderr, Limit: int(a.Limits.Output)}
	switch {
	case a.Stdin != "":
		streams.Stdin = strings.NewReader(a.Stdin)
	case len(a.StdinBase64) > 0:
		streams.Stdin = bytes.NewReader(a.StdinBase64)
	default:
		return streams
	}
	if a.KeepStdin {
		streams.Stdin = io.MultiReader(streams.Stdin, a.Options.Stdin)
	}
	return streams
}
