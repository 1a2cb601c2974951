package engine

import (
	"cmp"

	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
)

// resultOf is the one place where a Result is made. A failure takes the place of the verdict, and whatever the program
// printed stays. A cancellation is no error of hutch's, so it is not returned.
func resultOf(j job.Job, r runner.Report, failure error) (job.Result, error) {
	if failure != nil {
		own := job.ErrorResult(j, failure)
		r.Verdict = verdict.Verdict{Status: own.Status, Reason: own.Reason, Message: own.Message, ExitCode: own.ExitCode}
		if own.Status == job.Cancelled {
			failure = nil
		}
	}
	r.Isolation.Forked = r.Forked
	result := job.Result{
		Version: job.ResultVersion, ID: j.ID, SessionID: j.SessionID,
		Status: cmp.Or(r.Status, job.OK), Success: r.OK(), Reason: r.Reason, Message: r.Message, ExitCode: r.ExitCode, Signal: r.Signal,
		Stdout: r.Stdout.Valid, StdoutBase64: r.Stdout.Exact, StdoutBytes: r.Stdout.Total,
		Stderr: r.Stderr.Valid, StderrBase64: r.Stderr.Exact, StderrBytes: r.Stderr.Total,
		Truncated: r.Stdout.Truncated || r.Stderr.Truncated || r.DisplaysCut != "",
		Usage:     r.Usage, Isolation: r.Isolation, Warnings: r.Warnings, SecretUses: r.SecretUses,
		Files: append([]job.File{}, r.Files...), FilesOmitted: r.FilesOmitted, Denied: append([]job.Denial{}, r.Denied...),
		Results: r.Displays, Exception: r.Exception, StateLost: r.StateLost, ProcessID: r.ProcessID, Running: r.Running,
		Name: r.Name, CheckerMessage: r.CheckerMessage, Score: r.Score, Difference: r.Difference, Compilation: r.Compilation,
	}
	for _, display := range r.Displays {
		if display.IsMainResult {
			result.Text = &display.Text
		}
	}
	if r.Cases != nil {
		result.Cases = make([]job.Result, len(r.Cases))
	}
	for i, each := range r.Cases {
		result.Cases[i] = resultOfCase(each)
	}
	return result, failure
}

func resultOfCase(r runner.Report) job.Result {
	result, _ := resultOf(job.Job{}, r, nil) // It has no failure.
	result.Passed = new(r.OK())
	return result
}

// warnOfLeftovers never turns a job's result into an error: what could not be cleared up now, the next command clears.
func warnOfLeftovers(report runner.Report, failure error) runner.Report {
	if failure != nil {
		report.Warnings = append(report.Warnings, "the sandbox was not wholly removed: "+failure.Error())
	}
	return report
}

// withEgress adds what the relays of a job's sandboxes have to tell.
func withEgress(report runner.Report, a *admission.Admitted) runner.Report {
	report.SecretUses = a.Sandbox.Egress.Secrets.TakeUses()
	report.Warnings = append(report.Warnings, a.Sandbox.Egress.TakeWarnings()...)
	return report
}
