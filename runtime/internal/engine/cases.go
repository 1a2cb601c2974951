package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

const (
	// casesOutput is how much output all cases together keep, unless one alone may keep more. Each keeps leastOutput.
	casesOutput job.Size = 64 << 20
	leastOutput job.Size = 1 << 10
)

// runCases prepares and compiles in one sandbox. What that wrote then lies below the fresh sandbox of each case.
func (t *template) runCases(ctx context.Context, o *order, result *job.Result) (err error) {
	result.Cases = []job.Result{}
	builder, err := t.open(o, nil)
	if err != nil {
		return err
	}
	defer func() {
		t.teardown.Wait()
		err = errors.Join(err, builder.Close())
	}()
	if err := builder.prepare(ctx, o, result); err != nil || !result.Success {
		return err
	}
	p, err := builder.build(ctx, o, result)
	if err != nil || !result.Success {
		return err
	}
	if err := errors.Join(builder.endProcesses(), builder.guest.Stop(), builder.root.Seal()); err != nil {
		return err
	}
	own, outputLeft := *o, max(casesOutput, 2*o.Limits.Output)
	defer func() { o.begun = own.begun }()
	for index, each := range o.Cases {
		own.Limits.Output = min(o.Limits.Output, max(outputLeft/2, leastOutput))
		outcome, err := t.runCase(ctx, &own, builder, p, each)
		if errors.Is(err, ctx.Err()) && err != nil {
			return recordError(result, err)
		} else if err != nil {
			return err
		}
		outputLeft -= job.Size(len(outcome.Stdout) + len(outcome.Stderr) + len(outcome.StdoutBase64) + len(outcome.StderrBase64))
		own.Collect = spend(own.Collect, outcome.Files)
		addCase(result, index, outcome)
		if outcome.Status == job.Cancelled || o.StopOnFailure && !outcome.Success {
			break
		}
	}
	return nil
}

func (t *template) runCase(ctx context.Context, o *order, builder *Sandbox, p program, each job.Case) (job.Result, error) {
	result := job.NewResult(nil, job.OK)
	s, err := t.open(o, builder.root)
	if err != nil {
		return result, err
	}
	step := p.task(o)
	step.argv, step.stdin, step.stdout, step.stderr = slices.Concat(step.argv, each.Args), strings.NewReader(each.Stdin), nil, nil
	var answer *comparison
	if each.ExpectedStdout != nil {
		answer = newComparison(o.Compare, *each.ExpectedStdout)
		step.stdout = answer
	}
	if err = s.describe(o, &result); err == nil {
		err = s.tracked(ctx, o, p.written, &result, func() error { return s.runTask(ctx, o, step, &result) })
	}
	if err = errors.Join(err, t.release(s)); err == nil && result.Success && answer != nil && !answer.matches() {
		result.Status, result.Success, result.Reason = job.Failed, false, "wrong_answer"
		result.Message = fmt.Sprintf("the output is not the expected one, from its line %d on (compare: %s)", answer.line, o.Compare)
	}
	result.Passed = new(result.Success)
	return result, err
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

// addCase gives the whole the status of the first case that did not pass, and the sum of the costs.
func addCase(whole *job.Result, index int, each job.Result) {
	if whole.Success && !each.Success || each.Status == job.Cancelled {
		whole.Status, whole.Success, whole.Reason, whole.ExitCode, whole.Signal = each.Status, false, each.Reason, each.ExitCode, each.Signal
		whole.Message = fmt.Sprintf("cases[%d]: %s", index, each.Message)
	}
	whole.Cases = append(whole.Cases, each)
	whole.Denied = mergeDenials(whole.Denied, each.Denied)
	whole.Isolation.Forked = each.Isolation.Forked
	whole.Usage.WallMS += each.Usage.WallMS
	whole.Usage.CPUMS += each.Usage.CPUMS
	whole.Usage.ThrottledMS += each.Usage.ThrottledMS
	whole.Usage.PeakMemoryBytes = max(whole.Usage.PeakMemoryBytes, each.Usage.PeakMemoryBytes)
}
