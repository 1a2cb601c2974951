package engine

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/job"
)

const (
	// buildDir holds a compiler's products, and a source that has no place in the working directory.
	buildDir    = "/.hutch"
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// A program is ready to run.
type program struct {
	languages.Plan
	// written lists what was put into the sandbox for it.
	written []string
}

// build writes the job's code and compiles it. A command needs neither.
func (s *Sandbox) build(ctx context.Context, o *order, result *job.Result) (p program, err error) {
	if o.language == nil {
		p.Run = slices.Concat(o.Command, o.Args)
		return p, nil
	}
	if err := s.still(func() error { return s.writeSource(o, &p) }); err != nil || len(p.Compile) == 0 {
		return p, err
	}
	t := task{phase: compilePhase, subject: "the compiler", argv: p.Compile, env: p.Env, wallTime: o.Limits.SetupTimeout}
	return p, s.runAside(ctx, o, t, result)
}

// writeSource puts the code beside the job's other files, unless it would replace one or lie under a mount.
func (s *Sandbox) writeSource(o *order, p *program) (err error) {
	request := s.planRequest(o)
	if p.Plan, err = plan(o, request); err != nil {
		return err
	}
	files, writer := s.files(), s.writer(o)
	taken := s.mounted(p.Source) || files.Exists(p.Source)
	holds := func(code string) bool {
		return taken && !s.mounted(p.Source) && code != "" && files.Read(p.Source, len(code)+1) == code
	}
	given := holds(string(p.Code))
	// A copy that differs only by a BOM or CRLF gives way to the clean one, unless a later step may want it.
	if taken && !given && (s.keep != nil || !holds(o.Code)) {
		request.SourceDir = request.BuildDir
		if p.Plan, err = plan(o, request); err != nil {
			return err
		}
	}
	if len(p.Compile) > 0 {
		p.written = append(p.written, request.BuildDir)
		if err := writer.MkdirAll(request.BuildDir); err != nil {
			return err
		}
	}
	if given {
		return nil
	}
	// The first name that is new stands for the folders that the source brings with it.
	first := p.Source
	for parent := filepath.Dir(first); parent != "/" && !files.Exists(parent); parent = filepath.Dir(first) {
		first = parent
	}
	p.written = append(p.written, first)
	return writer.WriteFile(p.Source, p.Code, 0o644)
}

func (s *Sandbox) planRequest(o *order) languages.Request {
	return languages.Request{
		Code: o.Code, Filename: o.Filename, Args: o.Args,
		Workdir: o.Workdir, SourceDir: o.Workdir, BuildDir: buildDir, DriverDir: container.SharedDir, Exists: s.existsInside,
		Files:  workdirFiles{s, o.Workdir},
		Memory: int64(o.Limits.Memory), CPUs: o.Limits.CPUs, AllowedImports: o.AllowedImports, Cell: s.isCell(o),
		SingleProcess: !o.profile.MayAllow("execve"),
	}
}

func plan(o *order, request languages.Request) (languages.Plan, error) {
	planned, err := o.language.Plan(request)
	if err != nil {
		return planned, job.Invalid("bad_program", "%v", err)
	}
	return planned, nil
}

// discard takes a step's source and products out of a sandbox that lasts. The job may have removed them itself.
func (s *Sandbox) discard(p program) {
	if len(p.written) == 0 {
		return
	}
	_ = s.still(func() error {
		for _, path := range p.written {
			_ = s.files().RemoveAll(path)
		}
		return nil
	})
}

// task returns the program's run step.
func (p program) task(o *order) task {
	return task{
		phase: runPhase, subject: "the program", argv: p.Run, env: p.Env, source: p.Source, channel: p.Channel,
		stdin: o.stdin(), stdout: o.options.Stdout, stderr: o.options.Stderr, wallTime: o.Limits.Timeout,
	}
}

// baseEnvironment is a step's environment before anything that the job names. A nil planned is for a command.
func (f *foundation) baseEnvironment(o *order, planned map[string]string) map[string]string {
	env := map[string]string{"PATH": defaultPath, "LANG": "C.UTF-8"}
	for _, variable := range f.image.Env {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	// An image's own would be those of the account that it was built for.
	env["USER"], env["HOME"] = o.User, userHome
	if o.id() == 0 {
		env["HOME"] = "/root"
	}
	if planned == nil {
		planned = languages.ThreadEnv(o.Limits.CPUs)
	}
	maps.Copy(env, planned)
	return env
}

// ownEnvironment goes over the base.
func (s *Sandbox) ownEnvironment(o *order) map[string]string {
	env := languages.MemoryEnv(int64(o.Limits.Memory))
	maps.Copy(env, s.relay.Env())
	maps.Copy(env, o.Env)
	return env
}

func (s *Sandbox) environment(o *order, t task) map[string]string {
	env := s.foundation.baseEnvironment(o, t.env)
	if maps.Copy(env, s.ownEnvironment(o)); t.phase == compilePhase {
		maps.Copy(env, languages.MemoryEnv(o.compileLimits.Memory))
		maps.Copy(env, o.Env)
	}
	return env
}

func variables(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}
