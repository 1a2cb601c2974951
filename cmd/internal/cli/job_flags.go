package cli

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/runtime/job"
)

// JobFlags are the flags that describe a Job. A flag that is not given leaves its field unset.
type JobFlags struct {
	// Job holds the fields that flags set directly.
	Job                          job.Job
	env, copies, mounts, secrets []string
	noStore                      bool
}

// Add adds every flag that does not name the program.
func (f *JobFlags) Add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.Job.Image, "image", "", "the image to run in, by `NAME` or digest")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "set a variable as `NAME[=VALUE]`; without a value, pass the host's")
	flags.StringArrayVar(&f.copies, "copy", nil, "copy a file or folder in, as `HOST[:PATH]`")
	flags.StringArrayVar(&f.mounts, "mount", nil, "show a host path inside, as `HOST:PATH[:rw]`; read-only without :rw")
	flags.StringVarP(&f.Job.Workdir, "workdir", "w", "", "the working directory, an absolute `PATH` (default /home/user)")
	flags.StringVar(&f.Job.User, "user", "", "the `NAME` to run as: user, root of the sandbox alone, or an account of the image (default user)")
	flags.BoolVar(&f.Job.Sudo, "sudo", false, "let the program use sudo, with no password")
	flags.StringArrayVar(&f.Job.Setup, "setup", nil, "a shell `COMMAND` to run first; what it writes is no change")
	flags.BoolVar(&f.Job.MergeStderr, "merge-stderr", false, "send the program's stderr to its stdout, in order")
	f.addLimits(cmd)
	flags.StringVar(&f.Job.Seccomp, "seccomp", "", "the system call `PROFILE`: default, strict, debug or a file")
	flags.StringVar(&f.Job.OnDenial, "on-denial", "", "the `ACTION` on a denied call: errno or kill (default errno)")
	flags.StringSliceVar(&f.Job.AllowedImports, "allow-import", nil, "let the code import only this `MODULE`; '' for none")
	flags.StringSliceVar(&f.Job.AllowHosts, "allow-host", nil, "let the program reach `HOST[:PORT]`, *.DOMAIN, or * for any public address")
	flags.StringArrayVar(&f.secrets, "secret", nil, "keep the variable NAME outside, and send it in request headers to these hosts alone: `NAME@HOST[,HOST]`")
	f.AddCollect(cmd)
}

func (f *JobFlags) addLimits(cmd *cobra.Command) {
	flags, limits := cmd.Flags(), &f.Job.Limits
	flags.VarP(LimitFlag(DurationFlag(&limits.Timeout)), "timeout", "t", "wall time: seconds, 1m30s or none (default 30s)")
	flags.Var(LimitFlag(DurationFlag(&limits.CPUTime)), "cpu-time", "CPU time (default none)")
	flags.Var(LimitFlag(DurationFlag(&limits.SetupTimeout)), "setup-timeout", "wall time for setup, and again for compiling (default 2m)")
	flags.VarP(LimitFlag(SizeFlag(&limits.Memory)), "memory", "m", "memory, without swap (default 512m)")
	flags.Var(PositiveFlag(&limits.CPUs), "cpus", "the share of processors (default 1)")
	flags.Var(PositiveFlag(&limits.Pids), "pids", "processes and threads (default 256)")
	flags.Var(LimitFlag(SizeFlag(&limits.Disk)), "disk", "room for written files (default half of --memory; 2g in a session)")
	flags.Var(LimitFlag(SizeFlag(&limits.Stack)), "stack", "the main thread's stack (default half of --memory, at most 1g)")
	flags.Var(LimitFlag(SizeFlag(&limits.Output)), "max-output", "how much of each stream a Result keeps (default 8m)")
}

// AddCollect adds only the flags that choose which changed files come back.
func (f *JobFlags) AddCollect(cmd *cobra.Command) {
	flags, collect := cmd.Flags(), &f.Job.Collect
	flags.StringArrayVar(&collect.Paths, "collect", nil, "report changes below `PATH`; '' for none (default the workdir and /output)")
	flags.StringArrayVar(&collect.Exclude, "exclude", nil, "leave out a `GLOB`; '' for none (default node_modules, .git, __pycache__, .cache)")
	flags.BoolVar(&collect.TextOnly, "text-only", false, "report text files only")
	flags.StringVar(&collect.Since, "since", "", "report changes since `WHEN`: step, or start to include inputs and setup")
	flags.BoolVar(&f.noStore, "no-store", false, "do not keep changed files in the workspace")
	flags.StringVar(&collect.Workspace, "workspace", "", "the `NAME` of the workspace that keeps changed files (default \"default\")")
	flags.Var(LimitFlag(SizeFlag(&collect.MaxFileSize)), "max-file-size", "the largest file to collect (default 1g)")
	flags.Var(LimitFlag(SizeFlag(&collect.MaxTotalSize)), "max-total-size", "the most to collect in all (default 4g)")
	flags.Var(PositiveFlag(&collect.MaxFiles), "max-files", "the most changes to list (default 10000)")
	flags.Var(LimitFlag(SizeFlag(&collect.MaxInline)), "max-inline", "the most file content in a Result (default 64m)")
}

// HasSecrets reports whether --secret was given.
func (f *JobFlags) HasSecrets() bool { return len(f.secrets) > 0 }

// Build returns the Job that the flags describe, with no program.
func (f *JobFlags) Build() (job.Job, error) {
	j := f.Job
	j.Collect.Paths, j.Collect.Exclude = withoutEmpty(j.Collect.Paths), withoutEmpty(j.Collect.Exclude)
	if f.noStore {
		j.Collect.Store = new(false)
	}
	var err error
	if j.Env, err = ParseVariables("--env", f.env); err != nil {
		return j, err
	}
	for _, written := range f.secrets {
		secret, err := ParseSecret(written)
		if err != nil {
			return j, err
		}
		j.Secrets = append(j.Secrets, secret)
	}
	for _, written := range f.copies {
		input, err := ParseCopy(written)
		if err != nil {
			return j, err
		}
		j.Files = append(j.Files, input)
	}
	for _, written := range f.mounts {
		mount, err := parseMount(written)
		if err != nil {
			return j, err
		}
		j.Mounts = append(j.Mounts, mount)
	}
	return j, nil
}

// withoutEmpty turns a flag given as an empty string into an empty list, and keeps nil for one that was not given.
func withoutEmpty(values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" })
}

// ParseVariables reads a flag's values of NAME=VALUE, or of NAME for the host's own.
func ParseVariables(flag string, settings []string) (map[string]string, error) {
	if len(settings) == 0 {
		return nil, nil
	}
	env := make(map[string]string, len(settings))
	for _, setting := range settings {
		name, value, given := strings.Cut(setting, "=")
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return nil, UsageError("%s %s: the host has no such variable: export it, or write %[1]s %[2]s=VALUE", flag, name)
			}
		}
		env[name] = value
	}
	return env, nil
}

// ParseCopy reads HOST[:PATH].
func ParseCopy(written string) (job.Input, error) {
	source, path := written, ""
	// A colon may be part of the file's own name.
	if _, err := os.Lstat(written); err != nil {
		if colon := strings.LastIndexByte(written, ':'); colon >= 0 {
			source, path = written[:colon], written[colon+1:]
		}
	}
	return HostInput(source, path)
}

// HostInput places a host file as cp does: under its own name, unless path gives another. "." stands for its content.
func HostInput(source, path string) (job.Input, error) {
	info, err := os.Stat(source)
	if err != nil {
		return job.Input{}, Unreadable(source, err)
	}
	absolute, err := filepath.Abs(source)
	if err != nil {
		return job.Input{}, err
	}
	name := filepath.Base(source)
	if name == ".." || name == "/" {
		name = "."
	}
	if path == "" || !info.IsDir() && (path == "." || strings.HasSuffix(path, "/")) {
		path = filepath.Join(path, name)
	}
	return job.Input{Source: absolute, Path: path}, nil
}

func parseMount(written string) (job.Mount, error) {
	rest, writable := strings.CutSuffix(written, ":rw")
	rest = strings.TrimSuffix(rest, ":ro")
	colon := strings.LastIndex(rest, ":/")
	if colon <= 0 || strings.Contains(rest[colon+1:], ":") {
		return job.Mount{}, UsageError("--mount %s: write HOST:PATH or HOST:PATH:rw, with an absolute PATH, such as ./data:/data", written)
	}
	if _, err := os.Stat(rest[:colon]); err != nil {
		return job.Mount{}, Unreadable(rest[:colon], err)
	}
	source, err := filepath.Abs(rest[:colon])
	return job.Mount{Source: source, Path: rest[colon+1:], Writable: writable}, err
}

// Unreadable is the error for a host file that the command line names and that cannot be had.
func Unreadable(path string, err error) error {
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		err = failed.Err
	}
	return job.Invalid("file_missing", "cannot read %q: %v: check the path", path, err)
}
