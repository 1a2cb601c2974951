package supervisor

import (
	"path"
	"slices"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

// locate returns the absolute path of an entry, which must be among the session's files. It may be a link that leads elsewhere.
func (s *supervisor) locate(box *sandbox, name string) (string, error) {
	if !path.IsAbs(name) {
		name = s.life.current().Job.Workdir + "/" + name
	}
	resolved := box.Root().ResolveFolder(name)
	if slices.Contains(strings.Split(name, "/"), "..") && !strings.HasSuffix(name, "/.") {
		name = resolved // After a link, ".." leads elsewhere than the text says.
	}
	return name, s.checkOutsideMounts(name, path.Clean(name), resolved)
}

// locateTarget is locate for an operation that follows a link at the end too.
func (s *supervisor) locateTarget(box *sandbox, name string) (string, error) {
	name, err := s.locate(box, name)
	if err != nil {
		return "", err
	}
	return name, s.checkOutsideMounts(name, box.Root().Resolve(name))
}

// checkOutsideMounts takes the clean paths that a name stands for.
func (s *supervisor) checkOutsideMounts(name string, paths ...string) error {
	below := func(folder string) bool {
		return slices.ContainsFunc(paths, func(each string) bool { return strings.HasPrefix(each+"/", path.Clean(folder)+"/") })
	}
	for _, mount := range s.life.current().Job.Mounts {
		if below(mount.Path) {
			return job.Invalid("bad_field", "%q is on a mount, not among the session's files: find it in %s", name, mount.Source)
		}
	}
	if below("/dev") || below("/proc") || below("/sys") {
		return job.Invalid("bad_field", "%q is not among the session's files: copy it to /tmp in a step first", name)
	}
	return nil
}
