package engine

import (
	"context"
	"os"
	"path/filepath"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

// RunBare runs a job of hutch's own in a cold sandbox with no image, and under no policy. Its program must be static,
// and among its inputs.
func RunBare(ctx context.Context, j job.Job, options Options) (job.Result, error) {
	admitBare := func(j job.Job, options Options) (o *order, err error) {
		o = &order{Job: j.WithDefaults(), options: options, bare: true}
		if o.home, err = host.Home(options.Home); err == nil {
			o.profile, err = seccomp.Load(o.Seccomp, "")
		}
		return o, err
	}
	return audited(ctx, j, options, admitBare, runCold)
}

// emptyLayer stands in for an image. It lies in the state directory, and so is mounted as real layers are.
func (d *runDir) emptyLayer() ([]string, error) {
	path := filepath.Join(d.path, "empty")
	if err := os.Mkdir(path, 0o755); err != nil {
		return nil, err
	}
	return []string{path}, os.Lchown(path, host.LayerIDBase(), host.LayerIDBase())
}
