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
	outputLeft := max(casesOutput, 2*o.Limits.Output)
	for index, each := range o.Cases {
		limit := min(o.Limits.Output, max(outputLeft/2, leastOutput))
		outcome, err := t.runCase(ctx, o, builder, p, each, limit)
		if errors.Is(err, ctx.Err()) && err != nil {
			return recordError(result, err)
		} else if err != nil {
			return err
		}
		outputLeft -= job.Size(len(outcome.Stdout) + len(outcome.Stderr) + len(outcome.StdoutBase64) + len(outcome.StderrBase64))
		addCase(result, index, outcome)
		if outcome.Status == job.Cancelled || o.StopOnFailure && !outcome.Success {
			break
		}
	}
	return nil
}

func (t *template) runCase(ctx context.Context, o *order, builder *Sandbox, p program, each job.Case, output job.Size) (job.Result, error) {
	result, own := job.NewResult(nil, job.OK), *o
	own.Limits.Output = output
	defer func() { o.begun = own.begun }()
	s, err := t.open(&own, builder.root)
	if err != nil {
		return result, err
	}
	step := p.task(&own)
	step.argv, step.stdin, step.stdout, step.stderr = slices.Concat(step.argv, each.Args), strings.NewReader(each.Stdin), nil, nil
	var answer *comparison
	if each.ExpectedStdout != nil {
		answer = newComparison(o.Compare, *each.ExpectedStdout)
		step.stdout = answer
	}
	if err = s.describe(&own, &result); err == nil {
		err = s.tracked(ctx, &own, p.written, &result, func() error { return s.runTask(ctx, &own, step, &result) })
	}
	if err = errors.Join(err, t.release(s)); err == nil && result.Success && answer != nil && !answer.matches() {
		result.Status, result.Success, result.Reason = job.Failed, false, "wrong_answer"
		result.Message = fmt.Sprintf("the output is not the expected one, from its line %d on (compare: %s)", answer.line, o.Compare)
	}
	result.Passed = new(result.Success)
	return result, err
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
