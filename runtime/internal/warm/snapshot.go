package warm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hutch/hutch/internal/undo"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/seccomp"
)

const (
	// mostSnapshots bounds the starts that one template keeps track of.
	mostSnapshots   = 8
	largestSnapshot = 8 << 20
	snapshotTime    = time.Minute
)

// nodeSnapshots hold Node's heap as it is after its start, which is half of a small program's time. V8 loads one only
// under the options and the processor that it was made with, so each template makes its own. No job has a part in that.
type nodeSnapshots struct {
	base     *instance.Base
	cacheDir string
	starts   []*nodeStart
}

type nodeStart struct {
	command []string
	env     map[string]string
	tried   bool
	// loading has Node load the snapshot. It is nil unless one was made.
	loading map[string]string
}

// envFor is an [instance.Instance]'s SnapshotEnv. Making a snapshot costs several jobs' gain, so the first job goes without.
func (n *nodeSnapshots) envFor(spec process.Spec, baseEnv map[string]string) map[string]string {
	command := nodeCommand(spec.Argv)
	if _, hasOptions := spec.Env["NODE_OPTIONS"]; command == nil || hasOptions {
		return nil
	}
	place := slices.IndexFunc(n.starts, func(each *nodeStart) bool {
		return slices.Equal(each.command, command) && maps.Equal(each.env, baseEnv)
	})
	if place < 0 {
		if len(n.starts) < mostSnapshots {
			n.starts = append(n.starts, &nodeStart{command: command, env: baseEnv})
		}
		return nil
	}
	start := n.starts[place]
	if name := fmt.Sprint("node-", place, ".snapshot"); !start.tried {
		if start.tried = true; n.make(start, spec.Stack, name) == nil { // A Node that can make none still runs jobs.
			start.loading = map[string]string{"NODE_OPTIONS": "--snapshot-blob=" + container.SharedDir + "/" + name}
		}
	}
	return start.loading
}

// nodeCommand returns the start of argv that a snapshot depends on, or nil if argv has any option but the table's own.
func nodeCommand(argv []string) []string {
	end := 1
	for end < len(argv) && (strings.HasPrefix(argv[end], "--max-old-space-size=") || strings.HasPrefix(argv[end], "--stack-size=")) {
		end++
	}
	rest := argv[end:]
	for len(rest) > 1 && (rest[0] == "--enable-source-maps" || rest[0] == "--require") {
		if rest[0] == "--require" {
			rest = rest[1:]
		}
		rest = rest[1:]
	}
	if argv[0] != "node" || len(rest) == 0 || strings.HasPrefix(rest[0], "-") {
		return nil
	}
	return argv[:end]
}

func (n *nodeSnapshots) make(start *nodeStart, stack int64, name string) (err error) {
	var cleanup undo.Stack
	defer func() { err = errors.Join(err, cleanup.Run()) }()
	confinement, err := confineInTemplate(n.base, seccomp.Options{CacheDir: n.cacheDir}, &cleanup)
	if err != nil {
		return err
	}
	defer process.CloseAll(confinement.Cgroups)
	pipes, err := process.NewPipes(process.Streams{Limit: largestSnapshot})
	if err != nil {
		return err
	}
	defer pipes.Close()
	confinement.UID, confinement.GID, confinement.Stack = instance.UserID, instance.UserID, stack
	node, err := n.base.Container.Guest.Spawn(guest.Command{
		Confinement: confinement, NoListener: true, Streams: pipes.Inside, Env: process.Variables(start.env), Workdir: "/",
		Argv: slices.Concat(start.command, []string{"--snapshot-blob=/dev/stdout", "--build-snapshot", container.SharedDir + "/snapshot.cjs"}),
	})
	if process.CloseAll(pipes.Inside); err != nil {
		return err
	}
	defer time.AfterFunc(snapshotTime, node.Forget).Stop()
	<-node.Exited
	blob := pipes.Finish(context.Background()).Stdout
	if node.Exit.Err != nil || node.Exit.Status != 0 || blob.Exact == nil || blob.Truncated {
		return errors.New("node made no snapshot")
	}
	return n.base.Share(name, blob.Exact)
}
