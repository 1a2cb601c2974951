package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hutch/hutch/internal/profilename"
	"github.com/hutch/hutch/runtime/job"
)

// CheckPaths refuses a Job that names a host path outside the allowed folders. It returns the Job with the links in
// its host paths resolved, and that is the one to run.
func CheckPaths(j job.Job, allowed []string) (job.Job, error) {
	named := j.HostPaths()
	if len(named) == 0 {
		return j, nil
	}
	resolved := resolveHostPaths(j)
	allowed = anchored(allowed, allowed)
	for _, path := range named {
		if !within(path, allowed) {
			return j, job.Invalid("path_not_allowed", "the host path %q is outside every --allow-path: the operator can allow it with --allow-path DIR", path)
		}
	}
	for _, path := range resolved.HostPaths() {
		// A link may have been swapped between the two looks.
		if !below(path, allowed) {
			return j, job.Invalid("path_not_allowed", "a host path changed while it was checked: try again")
		}
	}
	return resolved, nil
}

// LimitsPaths reports whether the policy says which host paths a Job may name.
func (p *Policy) LimitsPaths() bool { return p != nil && (p.Paths != nil || p.WritablePaths != nil) }

func (p *Policy) checkHostPaths(j job.Job) error {
	if !p.LimitsPaths() {
		return nil
	}
	j.Seccomp = "" // checkProfile decides on that.
	for _, path := range j.HostPaths() {
		if err := p.checkReadable(path); err != nil {
			return err
		}
	}
	for _, mount := range j.Mounts {
		if mount.Writable && !within(mount.Source, anchored(p.WritablePaths, p.WritablePaths)) {
			return notAllowed("writable mount of", mount.Source, p.WritablePaths)
		}
	}
	return nil
}

func (p *Policy) checkReadable(path string) error {
	if readable := slices.Concat(p.Paths, p.WritablePaths); p.LimitsPaths() && !within(path, anchored(readable, p.WritablePaths)) {
		return notAllowed("host path", path, readable)
	}
	return nil
}

// checkProfile goes by the list of profiles. Without one, a profile's file is a host path like any other.
func (p *Policy) checkProfile(profile string) error {
	switch {
	case !profilename.IsFile(profile):
		return listed("seccomp profile", profile, p.Seccomp)
	case p.Seccomp == nil:
		return p.checkReadable(profile)
	case !within(profile, slices.DeleteFunc(slices.Clone(p.Seccomp), func(name string) bool { return !profilename.IsFile(name) })):
		return notAllowed("seccomp profile", profile, p.Seccomp)
	}
	return nil
}

func resolveHostPaths(j job.Job) job.Job {
	j.Files = withNames(j.Files)
	for _, program := range []**job.Program{&j.Checker, &j.Interactor} {
		if *program != nil {
			*program = new(**program)
			(*program).Files = withNames((*program).Files)
		}
	}
	return j.WithHostPaths(resolve)
}

// withNames has an input without a path keep the name of a link, and not take that of its target.
func withNames(files []job.Input) []job.Input {
	files = slices.Clone(files)
	for i, input := range files {
		if input.Source != "" && input.Path == "" {
			files[i].Path = filepath.Base(input.Source)
		}
	}
	return files
}

// ResolveMounts returns the mounts with sources that are absolute and have no links.
func ResolveMounts(mounts []job.Mount) []job.Mount {
	mounts = slices.Clone(mounts)
	for i, mount := range mounts {
		mounts[i].Source = resolve(mount.Source)
	}
	return mounts
}

// resolve returns an absolute path without links. What does not exist is kept as it is written, so that a refusal
// tells nobody whether a file outside the allowed folders exists.
func resolve(path string) string {
	// Links go first: making the path absolute would fold "link/.." away.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return ""
	}
	for existing, rest := path, ""; ; existing, rest = filepath.Dir(existing), filepath.Join(filepath.Base(existing), rest) {
		if target, err := filepath.EvalSymlinks(existing); err == nil {
			return filepath.Join(target, rest)
		}
		if existing == "/" {
			return path
		}
	}
}

func within(path string, folders []string) bool { return below(resolve(path), folders) }

func below(resolved string, folders []string) bool {
	return resolved != "" && slices.ContainsFunc(folders, func(folder string) bool {
		if folder == "" {
			return false
		}
		folder = resolve(folder)
		return folder != "" && strings.HasPrefix(resolved+"/", strings.TrimSuffix(folder, "/")+"/")
	})
}
