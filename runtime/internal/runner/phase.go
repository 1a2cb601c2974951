package runner

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

// A phase is a process to start and wait for.
type phase struct {
	kind verdict.Phase
	// name starts its messages.
	name string
	argv []string
	// env is the language's, and nil for a command.
	env map[string]string
	// source is the program's file, if it has one.
	source string
	// channel gives it descriptors 3 and 4, on which its driver reports refused imports.
	channel bool
	// tests, unless nil, go to the driver on the channel.
	tests   []byte
	streams process.Streams
	// stdin and stdout, where set, are given to it in place of those streams.
	stdin, stdout *os.File
	wallTime      job.Duration
	excused       func() time.Duration
	// started, if set, is called once the program runs.
	started func(*process.Process)
}

// runAside runs a setup command or a compiler.
func (r *Runner) runAside(ctx context.Context, a *admission.Admitted, p phase, denied []job.Denial) (Ending, error) {
	r.Files.exemptIfIdle()
	p.streams.Limit = int(a.Limits.Output)
	return r.runPhase(ctx, a, p, denied)
}

// aside returns what a job takes over from such a phase, whose output and cost count only if it fails.
func (e Ending) aside(err error) Ending {
	if err == nil && e.OK() {
		return Ending{Denied: e.Denied}
	}
	return e
}

// runPhase is given what the earlier phases were denied.
func (r *Runner) runPhase(ctx context.Context, a *admission.Admitted, p phase, denied []job.Denial) (ending Ending, err error) {
	spec, err := r.specOf(a, p)
	if err = cmp.Or(r.Sandbox.Processes.AwaitResume(ctx), err); err != nil {
		return ending, err
	}
	p.streams.Merge, p.streams.Logs = a.MergeStderr, r.config.Logs
	pipes, err := r.connect(a, p, spec.UID)
	if err != nil {
		return ending, err
	}
	defer pipes.Close()
	told, channel, err := openChannel(p)
	defer told()
	var tree *process.Process
	given := append(pipes.Inside, channel...)
	if spec.Files = slices.Concat([]*os.File{cmp.Or(p.stdin, given[0]), cmp.Or(p.stdout, given[1])}, given[2:]); err == nil {
		tree, err = r.Sandbox.Processes.Start(spec, ownLimits(a, p.kind))
	}
	if process.CloseAll(given); err != nil {
		return ending, err
	}
	defer r.Sandbox.Processes.Release(tree)
	if p.started != nil && tree.PID != 0 {
		p.started(tree)
	}

	clock := process.Clock{Wall: p.wallTime, CPU: job.Forever, CPUs: a.Limits.CPUs, Excused: p.excused}
	if p.kind == verdict.Run {
		clock.CPU = a.Limits.CPUTime
	}
	snapshot, err := tree.Wait(ctx, clock, p.kind == verdict.Setup || p.kind == verdict.Run && r.config.Persistent)
	printed := pipes.Finish(ctx)
	if ending.Stdout, ending.Stderr, snapshot.Clues = printed.Stdout, printed.Stderr, printed.Clues; err != nil {
		return ending, err
	}
	takeDenials := r.Sandbox.TakeDenials
	if a.Background {
		takeDenials = tree.TakeDenials
	}
	ending.Denied = process.MergeDenials(denied, told().denied, takeDenials())
	ending.Verdict, ending.Usage = verdict.Decide(subjectOf(a, p, ending.Denied), snapshot), snapshot.Usage()
	if p.tests != nil {
		ending.Verdict = verdict.WithTests(ending.Verdict, told().testsCode)
	}
	ending.Forked, ending.Learned = spec.Launcher != nil, tree.Learned()
	return ending, nil
}

// connect makes a phase's standard streams.
func (r *Runner) connect(a *admission.Admitted, p phase, uid int) (*process.Pipes, error) {
	if !p.onTerminal(a) {
		return process.NewPipes(p.streams)
	}
	master, slave, err := r.Sandbox.OpenTerminal(uid)
	if err != nil {
		return nil, err
	}
	return process.NewTerminal(p.streams, master, slave, a.TTY, a.Options.Resize), nil
}

func (p phase) onTerminal(a *admission.Admitted) bool {
	return p.kind == verdict.Run && !a.TTY.IsZero()
}

// specOf leaves out the descriptors.
func (r *Runner) specOf(a *admission.Admitted, p phase) (spec process.Spec, err error) {
	account, err := accountOf(r.Sandbox, a)
	if err != nil {
		return spec, err
	}
	memory, stack := int64(a.Limits.Memory), int64(a.Limits.Stack)
	if p.kind == verdict.Compile {
		memory, stack = a.CompileLimits.Memory, a.CompileLimits.Memory/2
	}
	base := baseEnvironment(r.Sandbox.Base.Image.Env, account, a.Limits.CPUs, p.env)
	if _, set := base["LSAN_OPTIONS"]; !set && (p.kind != verdict.Run || !a.Profile.MayAllow("ptrace")) {
		base["LSAN_OPTIONS"] = "detect_leaks=0" // The sanitizers' search for leaks traces the program, and fails it if it cannot.
	}
	if p.onTerminal(a) {
		base["TERM"] = "xterm-256color"
	}
	if p.onTerminal(a) || a.Background {
		base[instance.LoginPathVariable] = cmp.Or(a.Env["PATH"], base["PATH"])
	}
	spec = process.Spec{
		Argv: p.argv, Env: overlaid(base, languages.MemoryEnv(memory), r.Sandbox.Network.Env(), r.Sandbox.SecretEnv(), a.Env), Workdir: a.Workdir,
		UID: account.UID, GID: account.GID, Stack: stack, Share: a.Sandbox.Limits, OwnsDenials: a.Background,
		KillOnDenial: p.kind == verdict.Run && a.OnDenial == "kill",
	}
	if spec.Filter, err = r.filterFor(a, p.kind); err == nil && r.mayFork(a, p) {
		spec.Launcher, err = r.Sandbox.Fork(spec, base)
	}
	if r.Sandbox.SnapshotEnv != nil && a.StartsAsBuilt && p.kind == verdict.Run && p.source != "" && !a.Learn {
		maps.Copy(spec.Env, r.Sandbox.SnapshotEnv(spec, base))
	}
	return spec, err
}

// mayFork reports whether the phase is a plain script, and nothing in the sandbox could change how Python starts.
func (r *Runner) mayFork(a *admission.Admitted, p phase) bool {
	return r.Sandbox.Fork != nil && a.StartsAsBuilt && a.Language == "python" && !a.Learn && a.AllowedImports == nil && !a.IsCell && a.TTY.IsZero() &&
		p.kind == verdict.Run && len(p.argv) > 1 && (p.argv[1] == p.source || p.tests != nil && filepath.Dir(p.argv[1]) == container.SharedDir) &&
		filepath.Dir(p.source) == a.Workdir &&
		(len(a.Files)+len(a.Mounts) == 0 || !r.Sandbox.Exists(instance.UserHome+"/.local") && !r.Sandbox.Exists("/root/.local"))
}

func ownLimits(a *admission.Admitted, kind verdict.Phase) *cgroup.Limits {
	if kind == verdict.Compile {
		return &a.CompileLimits
	}
	return nil
}

func (r *Runner) filterFor(a *admission.Admitted, kind verdict.Phase) (_ *seccomp.Filter, err error) {
	profile := a.Profile
	if kind != verdict.Run {
		if profile, err = seccomp.Load("default", ""); err != nil {
			return nil, err
		}
	}
	return profile.Compile(seccomp.Options{
		CacheDir: filepath.Join(a.Options.Home, "cache"), Learn: kind == verdict.Run && a.Learn, NoPreallocation: r.Sandbox.DiskWatched,
		ForbidSetID: slices.ContainsFunc(a.Mounts, func(mount job.Mount) bool { return mount.Writable }),
	})
}

func subjectOf(a *admission.Admitted, p phase, denied []job.Denial) verdict.Subject {
	subject := verdict.Subject{
		Phase: p.kind, Name: p.name, Program: p.argv[0], Image: a.Image, Workdir: a.Workdir, Limits: a.Limits,
		InSession: a.IsStep, DiskInMemory: a.SessionID == "" && a.Sandbox.DiskInMemory(), Denied: denied,
	}
	if p.kind == verdict.Run {
		subject.Limits.Timeout = cmp.Or(p.wallTime, a.Limits.Timeout)
	}
	if a.Lang != nil {
		subject.Language = a.Language
	}
	return subject
}
