package engine

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/undo"
	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

//go:embed hutch_template.py hutch_confine.py hutch_main.py
var templateFiles embed.FS

const (
	// mostInterpreters bounds those of one template. They differ in their environment, which follows user and cpus.
	mostInterpreters = 4
	preloadTime      = 2 * time.Minute
	// longestMessage fits a socket's buffer.
	longestMessage = 128 << 10
)

// An interpreter is a started Python in a template, which forks a child into each sandbox. It is never told of a job.
type interpreter struct {
	program string
	env     map[string]string
	// failure is why it cannot be forked, if so.
	failure error
	// modules are the top-level names that it has imported.
	modules map[string]bool

	process *guest.Process
	parent  container.Parent
	control *guest.Socket
	undo    undo.Stack
}

// interpreterFor returns one that was started as the task's own would be, or nil.
func (t *template) interpreterFor(o *order, step task) (*interpreter, error) {
	env := t.baseEnvironment(o, step.env)
	t.interpreters = slices.DeleteFunc(t.interpreters, func(each *interpreter) bool {
		dead := each.failure == nil && closed(each.process.Exited)
		return dead && each.close() == nil
	})
	place := slices.IndexFunc(t.interpreters, func(each *interpreter) bool { return each.program == step.argv[0] && maps.Equal(each.env, env) })
	if place < 0 && len(t.interpreters) == mostInterpreters {
		return nil, nil
	}
	if place < 0 {
		started := &interpreter{program: step.argv[0], env: env}
		if err := t.setWritable(true); err != nil {
			return nil, err
		}
		if started.failure = started.start(t, o); started.failure != nil {
			started.failure = errors.Join(started.failure, started.close())
		}
		place, t.interpreters = len(t.interpreters), append(t.interpreters, started)
		if err := t.setWritable(false); err != nil {
			return nil, err
		}
	}
	if found := t.interpreters[place]; found.failure == nil {
		return found, nil
	} else if len(t.owner.Preload) > 0 {
		return nil, job.Invalid("preload", "--preload %s failed in the image %q: %v", strings.Join(t.owner.Preload, ","), o.Image, found.failure)
	}
	return nil, nil // An image whose Python cannot be forked still runs jobs.
}

func (i *interpreter) start(t *template, o *order) error {
	confinement, err := i.confinement(t, o)
	if err != nil {
		return err
	}
	defer closeAll(confinement.Cgroups)
	pipes, err := newStreams(task{}, &order{Job: job.Job{MergeStderr: true, Limits: job.Limits{Output: 4 << 10}}}, io.Discard)
	if err != nil {
		return err
	}
	defer pipes.close()
	control, theirs, err := guest.NewSocket()
	if err == nil {
		i.control, pipes.inside = control, append(pipes.inside, theirs)
		i.undo.Add(control.Close)
		i.process, err = t.container.Guest.Spawn(guest.Command{
			Confinement: confinement, NoListener: true, Streams: pipes.inside, Env: variables(i.env), Workdir: "/",
			Argv: slices.Concat([]string{i.program, container.SharedDir + "/hutch_template.py", fmt.Sprint(unix.SYS_SECCOMP)}, t.owner.Preload),
		})
	}
	pipes.handedOver()
	if err != nil {
		return err
	}
	i.undo.Add(func() error { i.process.Forget(); return nil })
	names, err := control.Receive(longestMessage, time.Now().Add(preloadTime))
	if err != nil {
		printed := strings.TrimSpace(pipes.stdout.finish(context.Background()).text)
		if printed == "" {
			return fmt.Errorf("%s did not start: %w", i.program, err)
		}
		return errors.New(printed[strings.LastIndexByte(printed, '\n')+1:])
	}
	i.modules = map[string]bool{}
	for name := range bytes.FieldsSeq(names) {
		i.modules[string(name)] = true
	}
	if shares, err := container.SharesMemory(i.process.PID); err != nil || shares {
		return errors.Join(err, errors.New("a module has mapped shared memory, through which jobs would reach each other: preload less"))
	}
	i.parent, err = container.NewParent(i.process.PID)
	return err
}

// confinement leaves the interpreter what its children need to enter a sandbox, and no more.
func (i *interpreter) confinement(t *template, o *order) (c guest.Confinement, err error) {
	const memory, pids = 4 << 30, 1024
	profile, err := seccomp.Load("default", "")
	if err != nil {
		return c, err
	}
	options := o.filterOptions()
	options.Template = true
	filter, err := profile.Compile(options)
	if err != nil {
		return c, err
	}
	group, err := t.group.New(t.newName("interpreter"), cgroup.Limits{Memory: memory, Pids: pids})
	if err != nil {
		return c, err
	}
	i.undo.Add(func() error { return errors.Join(group.Kill(), group.Remove()) })
	var files []*os.File
	if files, err = group.JoinFiles(); err != nil {
		return c, err
	}
	return guest.Confinement{Capabilities: container.TemplateCapabilities, Filter: filter.Program, Cgroups: files}, nil
}

func (i *interpreter) close() error { return i.undo.Run() }
