package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/inputs"
	"github.com/hutch/hutch/runtime/job"
)

// Keep is for a sandbox that lasts for many steps.
type Keep struct {
	// Dir holds the sandbox's files and baselines, so that they outlive the process. With "" they do not.
	Dir string
	// Resume starts again on the files in Dir, without inputs or setup. The sources of mounts must have no links.
	Resume bool
	// ImageDigest, if set, stands for the Job's image, whose name may have moved on.
	ImageDigest string
	// Logs takes what processes print after their step has ended, from several goroutines.
	Logs io.Writer
}

// Start opens a sandbox for many steps, writes the Job's inputs and runs its setup. Unless the Result is ok there is
// no Sandbox.
func Start(ctx context.Context, j job.Job, options Options, keep *Keep) (s *Sandbox, result job.Result, err error) {
	keep = cmp.Or(keep, &Keep{})
	if keep.Resume {
		j.Files, j.Setup, options.AuditLog = nil, nil, ""
	}
	result, err = audited(ctx, j, options, admit, func(ctx context.Context, o *order, result *job.Result) (err error) {
		if o.Code != "" || len(o.Command) > 0 || len(o.Cases) > 0 {
			return job.Invalid("conflict", "a sandbox is started without a program: run that as its first step, or give it as setup")
		}
		if s, err = openCold(ctx, o, keep); err != nil {
			return err
		}
		if keep.Resume {
			_ = inputs.ClearStaging(s.files()) // The next put clears it too.
		}
		if err := s.prepare(ctx, o, result); err != nil || !result.Success {
			return err
		}
		o.Files, o.Setup, s.given = nil, nil, job.Job{Collect: j.Collect}
		if keep.Dir == "" || keep.Resume {
			return nil
		}
		return s.settle(ctx)
	})
	if s != nil && !result.Success {
		return nil, result, closeAfter(s, &result, err)
	}
	return s, result, err
}

// settle makes the sandbox fit to be resumed.
func (s *Sandbox) settle(ctx context.Context) error {
	store, err := images.Open(s.opening.home)
	if err != nil {
		return err
	}
	if err := store.Pin(s.foundation.image, s.keep.Dir); err != nil {
		return err
	}
	return s.still(func() error {
		return cmp.Or(s.root.Sync(), s.tracker.MarkSetup(ctx, s.collectRequest(s.opening, nil)))
	})
}

// Step runs one job. What it leaves unset is the sandbox's.
func (s *Sandbox) Step(ctx context.Context, j job.Job, options Options) (job.Result, error) {
	admitStep := func(j job.Job, options Options) (*order, error) { return requireProgram(admitInto(s, j, options)) }
	return audited(ctx, j, options, admitStep, func(ctx context.Context, o *order, result *job.Result) error {
		if len(o.Cases) > 0 {
			return job.Invalid("conflict", "each of cases runs in a fresh sandbox, so not as a step: run the job by itself")
		}
		if err := cmp.Or(s.root.Intact(), s.shared.Update(o.Limits.CPUs, o.Limits.Pids)); err != nil {
			return err
		}
		err := s.perform(ctx, o, result)
		if errors.Is(err, guest.ErrBroken) {
			_ = s.guest.Close() // It is of no more use, and its owner can start another on the same files.
			<-s.guest.Gone()
		}
		return err
	})
}

// Changes lists every change since the setup.
func (s *Sandbox) Changes(ctx context.Context, c job.Collect, options Options) (job.Result, error) {
	result := job.NewResult(nil, job.OK)
	o, err := admitInto(s, job.Job{Collect: c}, options)
	if err == nil {
		err = s.still(func() error {
			found, err := s.tracker.SinceSetup(ctx, s.collectRequest(o, nil))
			recordChanges(found, &result)
			return err
		})
	}
	if err != nil {
		_ = recordError(&result, err) // The files that were listed stay.
	}
	return result, err
}

// Put writes files as a Job's inputs are written. Unless asChange is set, Changes then compares with them.
func (s *Sandbox) Put(ctx context.Context, files []job.Input, asChange bool, options Options) (warnings []string, err error) {
	o, err := admitInto(s, job.Job{Files: files}, options)
	if err = cmp.Or(err, s.root.Intact()); err != nil {
		return nil, err
	}
	var setup *collect.Request
	if !asChange {
		setup = new(s.collectRequest(o, nil))
	}
	warnings, err = s.put(ctx, o, setup)
	return warnings, cmp.Or(s.root.Sync(), err)
}

// Recoverable reports whether the host had no room for the sandbox's files and now has, so that it should be resumed.
func (s *Sandbox) Recoverable() bool { return s.root.Recoverable() }

// Frozen calls use with the sandbox's root, which is hostile, while nothing runs there.
func (s *Sandbox) Frozen(use func(root *os.File) error) error {
	return s.still(func() error {
		if err := s.root.Sync(); err != nil {
			return err
		}
		return use(s.root.Dir)
	})
}

// Salvage is Frozen, but calls use even on files that cannot be trusted. Its error then says so.
func (s *Sandbox) Salvage(use func(root *os.File) error) error {
	return s.still(func() error { return cmp.Or(s.root.Sync(), use(s.root.Dir)) })
}

// Commit makes an image of the sandbox's files, and returns its digest.
func (s *Sandbox) Commit(ctx context.Context, name string) (digest string, err error) {
	store, err := images.Open(s.opening.home)
	if err != nil {
		return "", err
	}
	err = s.Frozen(func(*os.File) (err error) {
		digest, err = store.Commit(ctx, name, s.foundation.image, s.root.Upper)
		return err
	})
	return digest, err
}
