package warm

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/job"
)

// These serve only what preloaded modules write as they are imported.
const (
	templateDisk = 64 << 20
	templateShm  = 1 << 20
)

// A Template is a container in which no job runs. It serves one job at a time, so that no two share a user namespace
// while both are alive.
type Template struct {
	base      *instance.Base
	additions instance.Additions
	// forks and snapshots are nil for a pool that starts every interpreter anew.
	forks     *forkServer
	snapshots *nodeSnapshots
	// prewarmed has sandboxes of the image alone, and stacked those that lie on another's files.
	prewarmed, stacked prewarmer
	// began is set once anything of the present job has run.
	began bool
	// The last sandbox is torn down while the next one starts.
	teardown        sync.WaitGroup
	teardownFailure error
	// leaks is set once a teardown is known to have failed.
	leaks bool
}

// newTemplate takes over the image.
func newTemplate(home string, image *images.Image, additions instance.Additions, pool *Pool) (*Template, error) {
	base, err := instance.NewBase(home, image, additions, pool.Shared, templateFiles)
	if err != nil {
		return nil, err
	}
	if err := base.StartTemplate(templateDisk, templateShm); err != nil {
		return nil, errors.Join(err, base.Close())
	}
	t := &Template{base: base, additions: additions, prewarmed: prewarmer{base: base}, stacked: prewarmer{base: base}}
	if !pool.NoFork {
		cacheDir := filepath.Join(home, "cache")
		t.forks, t.snapshots = &forkServer{base: base, cacheDir: cacheDir, preload: pool.Preload}, &nodeSnapshots{base: base, cacheDir: cacheDir}
	}
	return t, nil
}

// Open makes a sandbox. If below is not nil, the sandbox starts with what was written there.
func (t *Template) Open(spec instance.Spec, below *overlay.Root) (sandbox *instance.Instance, err error) {
	if below != nil {
		sandbox, err = t.stacked.take(spec, below)
	} else {
		sandbox, err = t.prewarmed.take(spec, nil)
	}
	if err == nil {
		err = sandbox.SetUp(spec)
	}
	if err != nil {
		return nil, err
	}
	if t.forks != nil {
		sandbox.SnapshotEnv = t.snapshots.envFor
		sandbox.Fork = func(spec process.Spec, baseEnv map[string]string) (process.Launcher, error) {
			return t.forks.launcher(sandbox, spec, baseEnv)
		}
	}
	return sandbox, nil
}

// Release returns once nothing in the sandbox runs any more, and leaves the rest of it to go meanwhile.
func (t *Template) Release(sandbox *instance.Instance) error {
	t.began = t.began || sandbox.Processes.Began()
	err := sandbox.KillLeftovers()
	if sandbox.Root == t.stacked.below {
		err = errors.Join(err, t.stacked.drop()) // It holds these files, which must go with their job.
	}
	if err != nil {
		return errors.Join(err, sandbox.Close())
	}
	t.teardown.Wait()
	t.leaks = t.teardownFailure != nil
	t.teardown.Go(func() { t.teardownFailure = cmp.Or(t.teardownFailure, sandbox.Close()) })
	return nil
}

// broken reports whether a job's error leaves the template in doubt. Only a refusal or a cancellation does not.
func (t *Template) broken(err error) bool {
	_, explained := errors.AsType[*job.Error](err)
	return process.IsClosed(t.base.Container.Guest.Gone()) || !explained && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

func (t *Template) close() error {
	t.teardown.Wait()
	return errors.Join(t.teardownFailure, t.prewarmed.drop(), t.stacked.drop(), t.forks.close(), t.base.Close())
}
