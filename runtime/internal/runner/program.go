package runner

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
)

// buildDir holds a compiler's products, and a source that has no place in the working directory.
const buildDir = "/.hutch"

// A Program is ready to run.
type Program struct {
	plan languages.Plan
	// written lists what was put into the sandbox for it.
	written []string
	// inode is that of the source, if that was written among the job's own files.
	inode uint64
	// compilation is nil unless a compiler has succeeded.
	compilation *job.Compilation
}

// Invocation is what differs between the runs of one Program.
type Invocation struct {
	Args    []string
	Streams process.Streams
	Collect job.Collect
	// Denied is what the earlier phases were refused.
	Denied []job.Denial

	// Stdin and Stdout, where set, are given to the program in place of those Streams. They stay the caller's.
	Stdin, Stdout *os.File
	// Timeout, if set, stands for the job's. Excused returns how much of the time so far does not count against it.
	Timeout job.Duration
	Excused func() time.Duration
	// Started, if set, is called once the program runs.
	Started func(*process.Process)
}

// Build writes the job's code and compiles it. A command needs neither.
func (r *Runner) Build(ctx context.Context, a *admission.Admitted, denied []job.Denial) (Program, Ending, error) {
	if r.config.Builds != nil && len(a.Setup)+len(a.Mounts)+len(a.AllowHosts) == 0 {
		return r.BuildCached(ctx, a, r.config.Builds)
	}
	return r.build(ctx, a, buildDir, denied)
}

func (r *Runner) build(ctx context.Context, a *admission.Admitted, dir string, denied []job.Denial) (Program, Ending, error) {
	p, err := r.write(a, dir)
	if err != nil || len(p.plan.Compile) == 0 {
		return p, Ending{Denied: denied}, err
	}
	ending, err := r.compile(ctx, a, p, denied)
	return p.after(ending, false), ending.aside(err), err
}

// after returns the Program with what its compiler told.
func (p Program) after(compiler Ending, cached bool) Program {
	if compiler.OK() {
		p.compilation = &job.Compilation{Stdout: compiler.Stdout.Valid, Stderr: compiler.Stderr.Valid, Usage: compiler.Usage, Cached: cached}
	}
	return p
}

// write returns a Program that may still need compiling.
func (r *Runner) write(a *admission.Admitted, dir string) (p Program, err error) {
	if a.Lang == nil {
		p.plan.Run = slices.Concat(a.Command, a.Args)
		return p, nil
	}
	err = r.Files.Frozen(func() (err error) {
		p, err = writeSource(r.Sandbox, a, dir, r.config.Persistent)
		return err
	})
	return p, err
}

func (r *Runner) compile(ctx context.Context, a *admission.Admitted, p Program, denied []job.Denial) (Ending, error) {
	select {
	case r.compiling <- struct{}{}:
		defer func() { <-r.compiling }()
	case <-ctx.Done():
		return Ending{Denied: denied}, ctx.Err()
	}
	compile := phase{kind: verdict.Compile, name: "the compiler", argv: p.plan.Compile, env: p.plan.Env, wallTime: a.Limits.SetupTimeout}
	return r.runAside(ctx, a, compile, denied)
}

func (p Program) phase(a *admission.Admitted, args []string, streams process.Streams) phase {
	return phase{
		kind: verdict.Run, name: "the " + cmp.Or(a.Role, "program"), argv: slices.Concat(p.plan.Run, args), env: p.plan.Env, source: p.plan.Source,
		channel: p.plan.Channel, tests: p.plan.Tests, streams: streams, wallTime: a.Limits.Timeout,
	}
}

// RunProgram runs a Program once, and lists the files that changed meanwhile.
func (r *Runner) RunProgram(ctx context.Context, a *admission.Admitted, p Program, call Invocation) (Ending, collect.Changes, error) {
	run, request := p.phase(a, call.Args, call.Streams), r.Files.Request(a, p.written)
	run.stdin, run.stdout, run.wallTime, run.excused, run.started = call.Stdin, call.Stdout, cmp.Or(call.Timeout, run.wallTime), call.Excused, call.Started
	request.Collect = call.Collect
	return r.Files.track(ctx, request, func() (Ending, error) { return r.runPhase(ctx, a, run, call.Denied) })
}

// writeSource puts the code beside the job's other files, unless it would replace one or lie under a mount, or
// steps would meet it there.
func writeSource(sandbox *instance.Instance, a *admission.Admitted, buildDir string, persistent bool) (p Program, err error) {
	if p.plan, err = plan(sandbox, a, a.Workdir, buildDir); err != nil {
		return p, err
	}
	account, err := accountOf(sandbox, a)
	if err != nil {
		return p, err
	}
	files, writer, source := sandbox.Files(), sandbox.Writer(account), p.plan.Source
	taken := sandbox.Mounted(source) || files.Exists(source)
	holds := func(code string) bool {
		return taken && !sandbox.Mounted(source) && code != "" && files.Read(source, len(code)+1) == code
	}
	given := holds(string(p.plan.Code))
	// A copy that differs only by a BOM or CRLF gives way to the clean one, unless a later step may want it.
	if (taken || a.Background) && !given && (persistent || !holds(a.Code)) {
		if p.plan, err = plan(sandbox, a, buildDir, buildDir); err != nil {
			return p, err
		}
	}
	if len(p.plan.Compile) > 0 || a.Background {
		p.written = append(p.written, buildDir)
		err = writer.MkdirAll(buildDir)
	}
	if given || err != nil {
		return p, err
	}
	// The first name that is new stands for the folders that the source brings with it.
	first := p.plan.Source
	for parent := filepath.Dir(first); parent != "/" && !files.Exists(parent); parent = filepath.Dir(first) {
		first = parent
	}
	p.written = append(p.written, first)
	err = writer.WriteFile(p.plan.Source, p.plan.Code, 0o644)
	if stat, ok := files.Stat(p.plan.Source); ok && !instance.Within(p.plan.Source, buildDir) {
		p.inode = stat.Ino
	}
	return p, err
}

// discard takes a Program out of a persistent sandbox. What was put in its source's place or beside that meanwhile stays.
func (r *Runner) discard(p Program) {
	if len(p.written) == 0 {
		return
	}
	files := r.Sandbox.Files()
	_ = r.Files.Frozen(func() error { // The job may have removed all of it itself.
		for _, top := range p.written {
			if p.inode == 0 || !instance.Within(p.plan.Source, top) {
				_ = files.RemoveAll(top)
			} else if stat, _ := files.Stat(p.plan.Source); stat.Ino == p.inode && files.RemoveAll(p.plan.Source) == nil {
				for dir := filepath.Dir(p.plan.Source); instance.Within(dir, top) && files.RemoveEmpty(dir) == nil; {
					dir = filepath.Dir(dir)
				}
			}
		}
		return nil
	})
}

func plan(sandbox *instance.Instance, a *admission.Admitted, sourceDir, buildDir string) (languages.Plan, error) {
	planned, err := a.Lang.Plan(languages.Request{
		Code: a.Code, Filename: a.Filename, Args: a.Args,
		Workdir: a.Workdir, SourceDir: sourceDir, BuildDir: buildDir, DriverDir: container.SharedDir, Exists: sandbox.Exists, Files: sandbox.Sub(a.Workdir),
		Memory: int64(a.Limits.Memory), CPUs: a.Limits.CPUs, AllowedImports: a.AllowedImports, Cell: a.IsCell,
		Stack: int64(a.Limits.Stack), CompileArgs: a.CompileArgs, Buffered: a.Buffered,
		SingleProcess: !a.Profile.MayAllow("execve"), Tests: a.TestCode, CheckSyntax: a.Role != "",
	})
	if err != nil {
		return planned, job.Invalid("bad_program", "%v", err)
	}
	return planned, nil
}
