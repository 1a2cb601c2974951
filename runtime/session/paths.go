package session

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// withOptions adds the operator's settings to a request, and writes each host path so that it means the same to the
// supervisor, which has another working directory, environment and descriptors.
func withOptions(request wire.Request, options sandbox.Options) wire.Request {
	request.Out, request.Patch = shareable(options.Out), shareable(options.Patch)
	request.Rules = wire.Rules{
		Policy: shareable(cmp.Or(options.Policy, os.Getenv(policy.Variable))), AuditLog: shareable(options.AuditLog),
		Clamd: options.Clamd, AllowMissing: options.AllowMissing, RestrictPaths: options.RestrictPaths,
	}
	if !strings.Contains(options.Clamd, ":") {
		request.Rules.Clamd = shareable(options.Clamd)
	}
	for _, path := range options.AllowPaths {
		request.Rules.AllowPaths = append(request.Rules.AllowPaths, shareable(path))
	}
	j := &request.Job
	j.Files, j.Mounts = slices.Clone(j.Files), slices.Clone(j.Mounts)
	for i := range j.Files {
		j.Files[i].Source = shareable(j.Files[i].Source)
	}
	for i := range j.Mounts {
		j.Mounts[i].Source = shareable(j.Mounts[i].Source)
	}
	if j.Seccomp != "default" && j.Seccomp != "strict" {
		j.Seccomp = shareable(j.Seccomp)
	}
	return request
}

// shareable does not clean the path, which would fold "link/.." away and drop a closing slash.
func shareable(path string) string {
	descriptors := "/proc/" + strconv.Itoa(os.Getpid()) + "/fd/"
	if fd := slices.Index([]string{"/dev/stdin", "/dev/stdout", "/dev/stderr"}, path); fd >= 0 {
		return descriptors + strconv.Itoa(fd)
	}
	for _, own := range []string{"/dev/fd/", "/proc/self/fd/"} {
		if fd, found := strings.CutPrefix(path, own); found {
			return descriptors + fd
		}
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	here, err := os.Getwd()
	if err != nil {
		here = "/proc/" + strconv.Itoa(os.Getpid()) + "/cwd"
	}
	return here + "/" + path
}
