package judge

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/hutch/hutch/runtime/internal/compare"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
)

// largestInMemory is the most of a case's file that is held in memory, as the program's stdin. More goes through the disk.
const largestInMemory = 4 << 20

// runCase is given the call's arguments and limits, and adds its streams.
func (p problem) runCase(ctx context.Context, each job.Case, call runner.Invocation) (report runner.Report, err error) {
	input, answer, err := openTexts(p.Admitted, each)
	if err != nil {
		return report, err
	}
	defer input.close()
	defer answer.close()
	if p.checker != nil || p.interactor != nil {
		return p.runValidated(ctx, input, answer, call)
	}
	switch {
	case each.StdinSource == "":
		call.Streams.Stdin = strings.NewReader(each.Stdin)
	case input.size <= largestInMemory:
		var whole strings.Builder
		_, err = io.Copy(&whole, input)
		call.Streams.Stdin = strings.NewReader(whole.String())
	default:
		if err = p.spool.write(inputFile, input); err == nil {
			call.Stdin, err = p.spool.open(inputFile)
		}
		defer call.Stdin.Close()
	}
	if err != nil {
		return report, err
	} else if each.ExpectedStdout == nil && each.ExpectedSource == "" {
		return p.solution.run(ctx, call, nil)
	}
	return p.runCompared(ctx, answer, call)
}

// runCompared compares the output as it comes, so that no cap on what is kept of it matters.
func (p problem) runCompared(ctx context.Context, answer io.Reader, call runner.Invocation) (runner.Report, error) {
	var (
		difference *job.Difference
		unreadable error
	)
	output, printed := io.Pipe()
	compared := make(chan struct{})
	go func() {
		defer close(compared)
		defer output.Close() // The rest is then not written.
		difference, unreadable = compare.Streams(compare.Rule{Mode: p.Compare, Tolerance: p.Tolerance}, output, answer)
	}()
	call.Streams.Stdout = printed
	report, err := p.solution.run(ctx, call, nil)
	_ = printed.Close()
	if <-compared; report.OK() && difference != nil {
		report.Verdict, report.Difference = wrongAnswer(describe(*difference)+fmt.Sprintf(" (compare: %s)", p.Compare)), difference
	}
	return report, cmp.Or(err, unreadable)
}

func wrongAnswer(message string) verdict.Verdict {
	return verdict.Verdict{Status: job.Failed, Reason: "wrong_answer", Message: message}
}

func describe(d job.Difference) string {
	shown := func(text string) string {
		if text == "" {
			return "the end of the output"
		}
		return fmt.Sprintf("%q", text)
	}
	return fmt.Sprintf("line %d, column %d: expected %s, got %s", d.Line, d.Column, shown(d.Expected), shown(d.Actual))
}

// runValidated runs the solution, with the interactor if there is one, and then the checker if both were content.
func (p problem) runValidated(ctx context.Context, input, answer io.Reader, call runner.Invocation) (report runner.Report, err error) {
	if err := cmp.Or(p.spool.write(inputFile, input), p.spool.write(answerFile, answer)); err != nil {
		return report, err
	}
	var output *cappedFile
	if p.checker != nil {
		if output, err = p.spool.create(outputFile, int64(p.checker.admitted.Limits.Disk)); err != nil {
			return report, err
		}
		defer output.Close()
	}
	if p.interactor != nil {
		report, err = p.runDialogue(ctx, call, output)
	} else if call.Stdin, err = p.spool.open(inputFile); err == nil {
		defer call.Stdin.Close()
		call.Streams.Stdout = output
		report, err = p.solution.run(ctx, call, nil)
	}
	switch {
	case err != nil || !report.OK() || p.checker == nil:
		return report, err
	case output.failure != nil:
		return report, output.failure
	case output.overflowed:
		message := fmt.Sprintf("the output is more than the %v that the checker takes: raise checker.limits.disk (--judge-disk)", p.checker.admitted.Limits.Disk)
		report.Verdict = verdict.Verdict{Status: job.Failed, Reason: "output_limit", Message: message}
		return report, nil
	}
	var checking runner.Invocation
	if p.Convention == kattis {
		if checking.Stdin, err = p.spool.open(outputFile); err != nil {
			return report, err
		}
		defer checking.Stdin.Close()
	}
	decided, err := p.checker.decide(ctx, p.Convention, p.spool, checking, nil)
	return decided.applyTo(report), err
}
