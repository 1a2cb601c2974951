package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/job"
)

// startupPrefixes begin the variables that the loader, the C library, Python or a common module reads only once.
const startupPrefixes = "PYTHON LD_ GLIBC_ MALLOC_ LANG LC_ LOCPATH TZ HOME PATH VIRTUAL_ENV OPENSSL_ OMP_ OPENBLAS_ MKL_ NUMEXPR_ NPY_ NUMPY_ PANDAS_ MPL XDG_"

// forkParent returns the interpreter whose fork would be just what starting the task gives, or nil.
func (s *Sandbox) forkParent(o *order, t task) (*interpreter, error) {
	plain := t.phase == runPhase && o.Language == "python" && len(t.argv) > 1 && t.argv[1] == t.source && !t.channel
	// The interpreter's filter stays under the job's, and lets no more through than the default.
	if !plain || s.template == nil || s.template.owner.NoFork || !isBuiltin(o.profile) || o.learned != nil || !s.startsAsUsual(o, t) {
		return nil, nil
	}
	parent, err := s.template.interpreterFor(o, t)
	if parent == nil || s.shadows(parent, filepath.Dir(t.source)) {
		return nil, err
	}
	return parent, nil
}

// startsAsUsual reports whether nothing that the job brings could change how Python starts.
func (s *Sandbox) startsAsUsual(o *order, t task) bool {
	for name := range o.Env {
		for prefix := range strings.FieldsSeq(startupPrefixes) {
			if strings.HasPrefix(name, prefix) {
				return false
			}
		}
	}
	inert := func(path string) bool {
		if !filepath.IsAbs(path) {
			path = filepath.Join(o.Workdir, path)
		}
		top, _, _ := strings.Cut(filepath.Clean(path)[1:], "/")
		return top != "" && !slices.Contains([]string{"bin", "etc", "opt", "sbin", "usr"}, top) && !strings.HasPrefix(top, "lib")
	}
	return len(o.Setup) == 0 && filepath.Dir(t.source) == o.Workdir && inert(o.Workdir) && len(s.forkMessage(o, t)) <= longestMessage &&
		!slices.ContainsFunc(o.Files, func(input job.Input) bool { return !inert(input.Path) }) &&
		!slices.ContainsFunc(o.Mounts, func(mount job.Mount) bool { return !inert(mount.Path) || within(o.Workdir, filepath.Clean(mount.Path)) }) &&
		(len(o.Files)+len(o.Mounts) == 0 || !s.existsInside(userHome+"/.local") && !s.existsInside("/root/.local"))
}

// shadows reports whether a folder that comes first on sys.path has a module that the interpreter has imported already.
func (s *Sandbox) shadows(parent *interpreter, dir string) bool {
	folder, err := s.files().Open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return true
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	return err != nil || slices.ContainsFunc(names, func(name string) bool {
		module, rest, _ := strings.Cut(name, ".")
		return parent.modules[module] && (rest == "" || rest == "py" || rest == "pyc" || strings.HasSuffix(rest, "so"))
	})
}

// forkMessage tells a confined child its job: fields with a NUL between them.
func (s *Sandbox) forkMessage(o *order, t task) []byte {
	argv := t.argv[1:]
	return []byte(strings.Join(slices.Concat([]string{o.Workdir, fmt.Sprint(len(argv))}, argv, variables(s.ownEnvironment(o))), "\x00"))
}

// fork has the interpreter fork a child into the sandbox, where it waits for its job. Its Process may come with an error.
func (i *interpreter) fork(into *Sandbox, confinement guest.Confinement, group *cgroup.Group) (*guest.Process, error) {
	events, theirs, err := guest.NewSocket()
	if err != nil {
		return nil, err
	}
	files := []*os.File{theirs}
	for _, name := range container.PrivateNamespaces {
		var namespace *os.File
		if namespace, err = container.OpenNamespace(into.guest.PID, name); err != nil {
			break
		}
		files = append(files, namespace)
	}
	if err == nil {
		request := fmt.Appendf(nil, "%d %d %s", confinement.ID, confinement.Capabilities, confinement.Filter)
		err = i.control.Send(request, slices.Concat(files, confinement.Cgroups))
	}
	closeAll(files)
	if err != nil {
		return nil, errors.Join(err, events.Close())
	}
	child, err := guest.Await(events)
	if err != nil {
		return nil, err
	}
	// Until it has its job it holds the standard streams, its socket and its listener.
	expected := container.Fork{Parent: i.parent, Namespaces: into.namespaces, ID: confinement.ID, Capabilities: confinement.Capabilities, Descriptors: 5}
	switch {
	case child.PID == 0 || child.Listener == nil:
		err = errors.New("it ended before it was confined")
	case !group.Holds(child.PID):
		err = errors.New("it is outside its cgroup")
	default:
		err = expected.Check(child.PID)
	}
	if err != nil {
		return child, fmt.Errorf("a forked interpreter is not confined: %w", err)
	}
	return child, nil
}
