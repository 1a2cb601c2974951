// Package judge runs a program on each of a job's cases, in a fresh sandbox each time, and compares the answers. It
// does not know where the sandboxes come from.
package judge

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/admission"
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
)

// A solution is a program that was built once. What that wrote lies below the sandbox of each case.
type solution struct {
	source   runner.Source
	admitted *admission.Admitted
	program  runner.Program
	files    *overlay.Root
}

// Run returns a Report with one for each case that ran.
func Run(ctx context.Context, source runner.Source, a *admission.Admitted) (whole runner.Report, err error) {
	builder, err := source.Open(a, nil)
	if err != nil {
		return runner.Report{Cases: []runner.Report{}}, err
	}
	defer func() { err = errors.Join(err, source.Release(builder)) }()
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
	s := solution{source, a, program, builder.Sandbox.Root}
	collecting, outputLeft := a.Collect, max(casesOutput, 2*a.Limits.Output)
	for _, each := range a.Cases {
		report, err := s.runCase(ctx, each, min(a.Limits.Output, max(outputLeft/2, leastOutput)), collecting)
		if err != nil {
			return whole, err
		}
		outputLeft -= job.Size(len(report.Stdout.Valid) + len(report.Stderr.Valid) + len(report.Stdout.Exact) + len(report.Stderr.Exact))
		collecting, whole = spend(collecting, report.Files), withCase(whole, report)
		if report.Status == job.Cancelled || a.StopOnFailure && !report.OK() {
			break
		}
	}
	return whole, nil
}

func (s solution) runCase(ctx context.Context, each job.Case, output job.Size, collecting job.Collect) (report runner.Report, err error) {
	r, err := s.source.Open(s.admitted, s.files)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, s.source.Release(r)) }()
	if report, err = r.Describe(s.admitted); err != nil {
		return report, err
	}
	call := runner.Invocation{Args: each.Args, Streams: process.Streams{Stdin: strings.NewReader(each.Stdin), Limit: int(output)}, Collect: collecting}
	var answer *comparison
	if each.ExpectedStdout != nil {
		answer = newComparison(s.admitted.Compare, *each.ExpectedStdout)
		call.Streams.Stdout = answer
	}
	ending, changes, err := r.RunProgram(ctx, s.admitted, s.program, call)
	if err == nil && ending.OK() && answer != nil && !answer.matches() {
		message := fmt.Sprintf("the output is not the expected one, from its line %d on (compare: %s)", answer.line, s.admitted.Compare)
		ending.Verdict = verdict.Verdict{Status: job.Failed, Reason: "wrong_answer", Message: message}
	}
	return report.With(ending, changes), err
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
		whole.Verdict = each.Verdict
		whole.Message = fmt.Sprintf("cases[%d]: %s", len(whole.Cases), each.Message)
	}
	whole.Cases, whole.Learned = append(whole.Cases, each), append(whole.Learned, each.Learned...)
	whole.Denied, whole.Forked = process.MergeDenials(whole.Denied, each.Denied), each.Forked
	whole.Usage.WallMS += each.Usage.WallMS
	whole.Usage.CPUMS += each.Usage.CPUMS
	whole.Usage.ThrottledMS += each.Usage.ThrottledMS
	whole.Usage.PeakMemoryBytes = max(whole.Usage.PeakMemoryBytes, each.Usage.PeakMemoryBytes)
	return whole
}
