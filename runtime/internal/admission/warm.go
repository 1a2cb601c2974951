package admission

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hutch/hutch/internal/profilename"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

// startupPrefixes begin the variables, as NAME=, that the loader, the C library, an interpreter or a common module reads only once.
const startupPrefixes = "PYTHON LD_ GLIBC_ MALLOC_ LANG= LANGUAGE= LC_ LOCPATH TZ HOME= PATH= VIRTUAL_ENV OPENSSL_ OMP_ OPENBLAS_ MKL_ NUMEXPR_ NPY_ NUMPY_ PANDAS_ MPL XDG_ NODE_ICU"

// Clonable says whether the job may follow others in one user namespace. Under a profile that is wider than the
// default, it could reach what the kernel keeps there, such as keyrings.
func (a *Admitted) Clonable() bool {
	if a.withinDefault() {
		return true
	}
	_, err := seccomp.Merge(a.Profile)
	return err == nil
}

// withinDefault holds for the profiles under which a job can be forked: the interpreter's filter stays under the job's,
// and lets no more through than the default.
func (a *Admitted) withinDefault() bool {
	return a.Profile.Name() == profilename.Default || a.Profile.Name() == profilename.Strict
}

func startsAsBuilt(j job.Job) bool {
	if j.Language == "" || len(j.Setup) > 0 || j.User != "user" && j.User != "root" {
		return false
	}
	for name := range j.Env {
		for prefix := range strings.FieldsSeq(startupPrefixes) {
			if strings.HasPrefix(name+"=", prefix) {
				return false
			}
		}
	}
	isSystem := func(path string) bool {
		if !filepath.IsAbs(path) {
			path = filepath.Join(j.Workdir, path)
		}
		top, _, _ := strings.Cut(filepath.Clean(path)[1:], "/")
		return slices.Contains([]string{"", "bin", "etc", "opt", "sbin", "usr"}, top) || strings.HasPrefix(top, "lib")
	}
	return !isSystem(j.Workdir) && !slices.ContainsFunc(j.Files, func(input job.Input) bool { return isSystem(input.Path) }) &&
		!slices.ContainsFunc(j.Mounts, func(mount job.Mount) bool { return isSystem(mount.Path) || instance.Within(j.Workdir, mount.Path) })
}
