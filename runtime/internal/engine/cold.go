package engine

import (
	"context"
	"io/fs"

	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/buildcache"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/internal/warm"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

// Run runs a job in a cold sandbox.
func Run(ctx context.Context, j job.Job, options job.Options) (job.Result, error) {
	return run(ctx, &cold{}, j, options)
}

// RunBare runs a job of hutch's own in a cold sandbox with no image, and under no policy. Its program must be static,
// and among its inputs.
func RunBare(ctx context.Context, j job.Job, options job.Options) (job.Result, error) {
	return run(ctx, &cold{bare: true}, j, options)
}

// Learn runs a job under the default profile, and also returns the part of that profile which its run phase used.
func Learn(ctx context.Context, j job.Job, options job.Options) (job.Result, *seccomp.Profile, error) {
	learner := &cold{learn: true}
	j.Seccomp = "default"
	result, err := run(ctx, learner, j, options)
	if err != nil || len(learner.learned) == 0 {
		return result, nil, err
	}
	profile, err := seccomp.Merge(learner.learned...)
	return result, profile, err
}

// cold provides one job with a container of its own.
type cold struct {
	bare, learn bool
	learned     []*seccomp.Profile
	leftovers   error
	// builds is nil unless the job is one of a pool's.
	builds *buildcache.Cache
}

func (c *cold) admit(j job.Job, options job.Options) (*admission.Admitted, error) {
	if c.bare {
		return admission.Bare(j, options)
	}
	a, err := admission.Admit(j, options)
	if err == nil {
		a.Learn = c.learn
	}
	return a, err
}

func (c *cold) lend(ctx context.Context, a *admission.Admitted, use work) (report runner.Report, err error) {
	if len(a.Cases) > 0 {
		own := &Pool{templates: &warm.Pool{Shared: languages.Drivers(), NoFork: true}, builds: c.builds}
		report, err = own.lendTemplate(ctx, a, use)
		c.leftovers = own.Close()
	} else if err = ctx.Err(); err == nil {
		report, err = use(c)
	}
	c.learned = report.Learned
	return warnOfLeftovers(report, c.leftovers), err
}

func (c *cold) Open(a *admission.Admitted, _ *overlay.Root) (*runner.Runner, error) {
	var shared []fs.FS
	if a.Lang != nil {
		shared = append(shared, languages.Drivers())
	}
	sandbox, err := instance.Open(a.Sandbox, shared...)
	if err != nil {
		return nil, err
	}
	return runner.New(sandbox, runner.Config{Workdir: a.Workdir, Env: a.Env, Builds: c.builds}), nil
}

func (c *cold) Release(r *runner.Runner) error {
	c.leftovers = r.Sandbox.Close()
	return nil
}
