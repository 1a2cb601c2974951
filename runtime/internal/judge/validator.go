package judge

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/undo"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/buildcache"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
)

// longestMessage is how much is kept of what a validator says.
const longestMessage = 4 << 10

// A validator is a checker or an interactor.
type validator struct {
	built
	// args follow those of the convention.
	args []string
}

// buildValidator adds what must be freed to release.
func buildValidator(ctx context.Context, source runner.Source, given *admission.Admitted, cache *buildcache.Cache, release *undo.Stack) (*validator, error) {
	a := *given
	a.Args, a.Limits.Output = nil, min(a.Limits.Output, longestMessage)
	builder, err := source.Open(&a, nil)
	if err != nil {
		return nil, admission.About(a.Role, err)
	}
	release.Add(func() error { return source.Release(builder) })
	if _, err := builder.Prepare(ctx, &a); err != nil {
		return nil, admission.About(a.Role, err)
	}
	program, ending, err := builder.BuildCached(ctx, &a, cache)
	switch {
	case err != nil:
		return nil, admission.About(a.Role, err)
	case ending.Status == job.Cancelled:
		return nil, context.Canceled
	case !ending.OK():
		return nil, failure(fmt.Sprintf("the %s does not compile: %s", a.Role, ownSettings(a.Role, ending.Message)), ending.Stdout.Valid+ending.Stderr.Valid)
	}
	return &validator{built{source, &a, program, builder.Sandbox.Root}, given.Args}, builder.Sandbox.Seal()
}

// failure is the error for a validator that did not do its work, with what it said.
func failure(what, said string) error {
	if said = strings.TrimSpace(said); said != "" {
		what += "\n" + said
	}
	return job.Invalid("checker", "%s", what)
}

// ownSettings has a message name a validator's limits, and not the solution's.
func ownSettings(role, message string) string {
	return strings.NewReplacer(
		"limits.timeout (--timeout)", role+".limits.timeout (--judge-timeout)",
		"limits.memory (--memory)", role+".limits.memory (--judge-memory)",
		"limits.disk (--disk)", role+".limits.disk (--judge-disk)",
		"limits.setup_timeout (--setup-timeout)", role+".limits.setup_timeout",
		"limits.cpu_time (--cpu-time)", role+".limits.cpu_time",
		"limits.stack (--stack)", role+".limits.stack",
		"limits.pids (--pids)", role+".limits.pids",
	).Replace(message)
}

// A decision is a validator's word on one case.
type decision struct {
	// verdict is OK if it accepted the case.
	verdict verdict.Verdict
	message string
	score   *float64
}

// applyTo keeps what an interactor gave where the checker after it gives none.
func (d decision) applyTo(report runner.Report) runner.Report {
	if !d.verdict.OK() {
		report.Verdict, report.Score = d.verdict, nil
	}
	report.CheckerMessage, report.Score = cmp.Or(d.message, report.CheckerMessage), cmp.Or(d.score, report.Score)
	return report
}

// decide runs the validator on the spool's files. What an interactor writes for the checker goes to written, if that is set.
func (v *validator) decide(ctx context.Context, convention string, files *spool, call runner.Invocation, written io.Writer) (decision, error) {
	a, mounted := *v.admitted, v.built
	a.Sandbox.Mounts, mounted.admitted = []job.Mount{{Source: files.dir, Path: spoolPath}}, &a
	call.Args, call.Streams.Limit = slices.Concat(arguments(convention, a.Role), v.args), int(a.Limits.Output)
	var left feedback
	report, err := mounted.run(ctx, call, func(r *runner.Runner) error {
		if left = readFeedback(convention, r.Sandbox.Files()); written == nil {
			return nil
		}
		return copyFile(written, r.Sandbox.Files(), writtenPath, int64(a.Limits.Disk))
	})
	switch {
	case err != nil:
		return decision{}, err
	case report.Status == job.Cancelled:
		return decision{verdict: report.Verdict}, nil
	}
	return interpret(convention, a.Role, report.Ending, left)
}

// copyFile copies nothing if the sandbox has no regular file there. A sparse one can be larger than its disk.
func copyFile(to io.Writer, root inroot.Root, path string, limit int64) error {
	if !root.Is(path, unix.S_IFREG) {
		return nil
	}
	file, err := root.Open(path, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, io.LimitReader(file, limit))
	return err
}
