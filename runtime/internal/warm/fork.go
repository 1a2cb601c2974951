package warm

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/job"
)

// mostInterpreters bounds those of one template. They differ in their environment, which follows user and cpus.
const mostInterpreters = 4

// A forkServer holds the started Pythons of one template.
type forkServer struct {
	base         *instance.Base
	cacheDir     string
	preload      []string
	interpreters []*interpreter
}

// launcher is an [instance.Instance]'s Fork, for a spec that runs a script in its working directory.
func (f *forkServer) launcher(into *instance.Instance, spec process.Spec, baseEnv map[string]string) (process.Launcher, error) {
	// A confined child is told its job in fields with a NUL between them.
	argv, env := spec.Argv[1:], maps.Clone(spec.Env)
	maps.DeleteFunc(env, func(name, value string) bool { return value != "" && baseEnv[name] == value })
	message := []byte(strings.Join(slices.Concat([]string{spec.Workdir, fmt.Sprint(len(argv))}, argv, process.Variables(env)), "\x00"))
	if len(message) > longestMessage || spec.Stack > largestStack || spec.UID != spec.GID {
		return nil, nil
	}
	parent, err := f.interpreterFor(spec.Argv[0], baseEnv)
	switch {
	case parent == nil:
		return nil, err
	case parent.failure != nil && len(f.preload) > 0:
		return nil, job.Invalid("preload", "--preload %s failed in the image %q: %v", strings.Join(f.preload, ","), into.Spec.Image, parent.failure)
	case parent.failure != nil || parent.isShadowedIn(into, spec.Workdir): // An image whose Python cannot be forked still runs jobs.
		return nil, nil //nolint:nilerr // It is started instead.
	}
	return func(command guest.Command, group *cgroup.Group) (*guest.Process, error) {
		child, err := parent.fork(into, command.Confinement, group)
		if err == nil {
			err = child.Send(message, command.Streams)
		}
		return child, err
	}, nil
}

// interpreterFor returns one that was started so, or nil.
func (f *forkServer) interpreterFor(program string, env map[string]string) (*interpreter, error) {
	f.interpreters = slices.DeleteFunc(f.interpreters, func(each *interpreter) bool {
		dead := each.failure == nil && process.IsClosed(each.process.Exited)
		return dead && each.close() == nil
	})
	if place := slices.IndexFunc(f.interpreters, func(each *interpreter) bool { return each.program == program && maps.Equal(each.env, env) }); place >= 0 {
		return f.interpreters[place], nil
	} else if len(f.interpreters) == mostInterpreters {
		return nil, nil
	}
	started := &interpreter{program: program, env: env}
	if err := f.setWritable(true); err != nil {
		return nil, err
	}
	if started.failure = started.start(f); started.failure != nil {
		started.failure = errors.Join(started.failure, started.close())
	}
	f.interpreters = append(f.interpreters, started)
	if err := f.setWritable(false); err != nil {
		return nil, err
	}
	return started, nil
}

// setWritable opens or closes the template's root for writing. It must be closed while a forked interpreter runs, whose
// /proc/self/exe leads there.
func (f *forkServer) setWritable(writable bool) error {
	flags := unix.MS_REMOUNT | unix.MS_BIND | unix.MS_NOSUID | unix.MS_NODEV
	if !writable {
		flags |= unix.MS_RDONLY
	}
	return f.base.Container.Guest.Mount(guest.Action{Kind: guest.Mount, Target: "/", Flags: flags})
}

func (f *forkServer) close() (err error) {
	if f != nil {
		for _, each := range f.interpreters {
			err = errors.Join(err, each.close())
		}
	}
	return err
}

// isShadowedIn reports whether a folder that comes first on sys.path has a module that was imported already.
func (i *interpreter) isShadowedIn(sandbox *instance.Instance, dir string) bool {
	folder, err := sandbox.Files().Open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return true
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	return err != nil || slices.ContainsFunc(names, func(name string) bool {
		module, rest, _ := strings.Cut(name, ".")
		return i.modules[module] && (rest == "" || rest == "py" || rest == "pyc" || strings.HasSuffix(rest, "so"))
	})
}

// fork has the interpreter fork a child into the sandbox, where it waits for its job. Its Process may come with an error.
func (i *interpreter) fork(into *instance.Instance, confinement guest.Confinement, group *cgroup.Group) (*guest.Process, error) {
	events, theirs, err := guest.NewSocket()
	if err != nil {
		return nil, err
	}
	files := []*os.File{theirs}
	for _, name := range container.PrivateNamespaces {
		var namespace *os.File
		if namespace, err = container.OpenNamespace(into.Guest.PID, name); err != nil {
			break
		}
		files = append(files, namespace)
	}
	if err == nil {
		request := fmt.Appendf(nil, "%d %d %d %s", confinement.UID, confinement.Capabilities, confinement.Stack, confinement.Filter)
		err = i.control.Send(request, slices.Concat(files, confinement.Cgroups))
	}
	process.CloseAll(files)
	if err != nil {
		return nil, errors.Join(err, events.Close())
	}
	child, err := guest.Await(events)
	if err != nil {
		return nil, err
	}
	// Until it has its job it holds the standard streams, its socket and its listener.
	expected := container.Fork{Parent: i.parent, Namespaces: into.Namespaces, ID: confinement.UID, Capabilities: confinement.Capabilities, Descriptors: 5}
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
