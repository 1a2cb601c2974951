// Package judge runs a program on each of a job's cases, in a fresh sandbox each time, and has a comparison, a checker
// or an interactor decide. It does not know where the sandboxes come from.
package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hutch/hutch/internal/undo"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/buildcache"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
)

const (
	// casesOutput is how much output all cases together keep, unless one alone may keep more. Each keeps leastOutput.
	casesOutput job.Size = 64 << 20
	leastOutput job.Size = 1 << 10

	timeoutExitCode = 124
)

// A Source gives any number of sandboxes for a job's program, and others for its validators.
type Source interface {
	runner.Source
	// Apart returns a source whose sandboxes share no namespace with this one's. done takes the job's error.
	Apart(a *admission.Admitted) (apart runner.Source, done func(error), err error)
	// Builds may be nil.
	Builds() *buildcache.Cache
}

// A problem is all that stays the same from case to case.
type problem struct {
	*admission.Admitted
	solution built
	// These are nil unless the job has them.
	checker, interactor *validator
	spool               *spool
}

// Run returns a Report with one for each case that ran, and gives each of those to ended as well.
func Run(ctx context.Context, source Source, a *admission.Admitted, ended func(runner.Report)) (whole runner.Report, err error) {
	whole.Cases = []runner.Report{}
	if err := checkSources(a); err != nil {
		return whole, err
	}
	var release undo.Stack
	defer func() { err = errors.Join(err, release.Run()) }()
	builder, err := source.Open(a, nil)
	if err != nil {
		return whole, err
	}
	release.Add(func() error { return source.Release(builder) })
	p := problem{Admitted: a, spool: &spool{parent: builder.Sandbox.Base.Dir()}}
	release.Add(p.spool.remove)
	// A problem that is broken is so for any solution, so these come first.
	for _, role := range []struct {
		admitted *admission.Admitted
		built    **validator
	}{{a.Validators.Interactor, &p.interactor}, {a.Validators.Checker, &p.checker}} {
		if role.admitted == nil {
			continue
		}
		apart, done, failure := source.Apart(role.admitted)
		if failure == nil {
			release.Add(func() error { done(err); return nil })
			*role.built, failure = buildValidator(ctx, apart, role.admitted, source.Builds(), &release)
		}
		if failure != nil {
			return whole, failure
		}
	}
	whole, err = builder.Prepare(ctx, a)
	if whole.Cases = []runner.Report{}; err != nil || !whole.OK() {
		return whole, err
	}
	program, ending, err := builder.Build(ctx, a, whole.Denied)
	if whole = whole.With(ending, collect.Changes{}); err != nil || !whole.OK() {
		return whole, err
	}
	if err := builder.Sandbox.Seal(); err != nil {
		return whole, err
	}
	p.solution = built{source, a, program, builder.Sandbox.Root}
	return p.runCases(ctx, whole, ended)
}

func (p problem) runCases(ctx context.Context, whole runner.Report, ended func(runner.Report)) (runner.Report, error) {
	collecting, outputLeft, timeLeft := p.Collect, max(casesOutput, 2*p.Limits.Output), cmp.Or(p.Limits.TotalTimeout, job.Forever)
	for i, each := range p.Cases {
		if timeLeft <= 0 {
			return p.withUnrun(whole), nil
		}
		own := cmp.Or(each.Timeout, p.Limits.Timeout)
		call := runner.Invocation{Args: each.Args, Timeout: min(own, timeLeft), Collect: collecting}
		call.Streams.Limit = int(min(p.Limits.Output, max(outputLeft/2, leastOutput)))
		report, err := p.runCase(ctx, each, call)
		if err != nil {
			return whole, inCase(i, each.Name, err)
		}
		if report.Name = each.Name; report.Reason == "wall_time" && timeLeft < own {
			report.Verdict, timeLeft = p.outOfTotalTime(), 0
		} else if report.Reason == "wall_time" && each.Timeout != 0 {
			report.Message = fmt.Sprintf("the program ran for more than %v and was stopped: raise the case's timeout", own)
		}
		if timeLeft != job.Forever {
			timeLeft -= job.Duration(report.Usage.WallMS * float64(time.Millisecond))
		}
		outputLeft -= job.Size(len(report.Stdout.Valid) + len(report.Stderr.Valid) + len(report.Stdout.Exact) + len(report.Stderr.Exact))
		collecting, whole = spend(collecting, report.Files), withCase(whole, report)
		if ended(report); report.Status == job.Cancelled || p.StopOnFailure && !report.OK() {
			break
		}
	}
	return whole, nil
}

func (p problem) outOfTotalTime() verdict.Verdict {
	message := fmt.Sprintf("the cases together ran for more than %v: raise limits.total_timeout (--total-timeout)", p.Limits.TotalTimeout)
	return verdict.Verdict{Status: job.Timeout, Reason: "total_time", Message: message, ExitCode: timeoutExitCode}
}

// withUnrun is for a job whose total time is used up before its last case.
func (p problem) withUnrun(whole runner.Report) runner.Report {
	if whole.OK() {
		whole.Verdict = p.outOfTotalTime()
	}
	whole.Warnings = append(whole.Warnings, fmt.Sprintf("%d of the %d cases were not run, since the total time was used up", len(p.Cases)-len(whole.Cases), len(p.Cases)))
	return whole
}

// spend returns what is left of the limits on collecting, which all cases share.
func spend(c job.Collect, files []job.File) job.Collect {
	c.MaxFiles = max(c.MaxFiles-len(files), 0)
	for _, file := range files {
		if file.Content != nil {
			c.MaxInline = max(c.MaxInline-job.Size(len(*file.Content)), 0)
		}
		if file.SHA256 != "" {
			c.MaxTotalSize = max(c.MaxTotalSize-job.Size(file.Size), 0)
		}
	}
	return c
}

// withCase gives the whole the status of the first case that did not pass, and the sum of the costs.
func withCase(whole, each runner.Report) runner.Report {
	if whole.OK() && !each.OK() || each.Status == job.Cancelled {
		whole.Verdict, whole.Difference = each.Verdict, each.Difference
		whole.Message = caseLabel(len(whole.Cases), each.Name) + ": " + each.Message
	}
	whole.Cases, whole.Learned = append(whole.Cases, each), append(whole.Learned, each.Learned...)
	whole.Denied, whole.Forked = process.MergeDenials(whole.Denied, each.Denied), each.Forked
	whole.Usage.WallMS += each.Usage.WallMS
	whole.Usage.CPUMS += each.Usage.CPUMS
	whole.Usage.ThrottledMS += each.Usage.ThrottledMS
	whole.Usage.PeakMemoryBytes = max(whole.Usage.PeakMemoryBytes, each.Usage.PeakMemoryBytes)
	return whole
}

func caseLabel(index int, name string) string {
	if name == "" {
		return fmt.Sprintf("cases[%d]", index)
	}
	return fmt.Sprintf("cases[%d] (%.200q)", index, name)
}

// inCase has a refusal name its case.
func inCase(index int, name string, err error) error {
	return admission.About(caseLabel(index, name), err)
}
