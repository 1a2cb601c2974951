package warm

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/undo"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/seccomp"
)

//go:embed hutch_template.py hutch_confine.py hutch_main.py snapshot.cjs
var templateFiles embed.FS

const (
	preloadTime = 2 * time.Minute
	// largestStack is the interpreter's own limit. No fork's stack can grow past the room that exec left for that.
	largestStack = 1 << 30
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

func (i *interpreter) start(f *forkServer) error {
	confinement, err := confineInTemplate(f.base, seccomp.Options{CacheDir: f.cacheDir, Template: true}, &i.undo)
	if err != nil {
		return err
	}
	// It keeps what its children need to enter a sandbox, and no more.
	confinement.Stack, confinement.Capabilities = largestStack, container.TemplateCapabilities
	defer process.CloseAll(confinement.Cgroups)
	pipes, err := process.NewPipes(process.Streams{Merge: true, Limit: 4 << 10})
	if err != nil {
		return err
	}
	defer pipes.Close()
	control, theirs, err := guest.NewSocket()
	if err == nil {
		i.control, pipes.Inside = control, append(pipes.Inside, theirs)
		i.undo.Add(control.Close)
		i.process, err = f.base.Container.Guest.Spawn(guest.Command{
			Confinement: confinement, NoListener: true, Streams: pipes.Inside, Env: process.Variables(i.env), Workdir: "/",
			Argv: slices.Concat([]string{i.program, container.SharedDir + "/hutch_template.py", fmt.Sprint(unix.SYS_SECCOMP)}, f.preload),
		})
	}
	process.CloseAll(pipes.Inside)
	if err != nil {
		return err
	}
	i.undo.Add(func() error { i.process.Forget(); return nil })
	names, err := control.Receive(longestMessage, time.Now().Add(preloadTime))
	if err != nil {
		printed := strings.TrimSpace(pipes.Finish(context.Background()).Stdout.Valid)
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

func (i *interpreter) close() error { return i.undo.Run() }
