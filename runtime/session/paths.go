package session

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// withOptions adds the operator's settings to a request, and writes each host path so that it means the same to the
// supervisor, which has another working directory, environment and descriptors.
func withOptions(request wire.Request, options sandbox.Options) wire.Request {
	request.Out, request.Patch = shareable(options.Out), shareable(options.Patch)
	options.Policy, options.AuditLog = shareable(cmp.Or(options.Policy, os.Getenv(policy.Variable))), shareable(options.AuditLog)
	options.CAFile = shareable(options.CAFile)
	if !strings.Contains(options.Clamd, ":") {
		options.Clamd = shareable(options.Clamd)
	}
	options.AllowPaths = slices.Clone(options.AllowPaths)
	for i, path := range options.AllowPaths {
		options.AllowPaths[i] = shareable(path)
	}
	request.Rules, request.Job = wire.MergeRules(job.Options(options), request.Rules), request.Job.WithHostPaths(shareable)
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
