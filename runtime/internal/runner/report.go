package runner

import (
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

// Report is all that was found out about a job. The zero value is a success that did nothing.
type Report struct {
	// Ending is that of the phase which failed, or else of the run.
	Ending
	Isolation    job.Isolation
	Files        []job.File
	FilesOmitted int
	Warnings     []string
	SecretUses   []job.SecretUse
	Compilation  *job.Compilation
	// Cases is nil for a job that is not judged.
	Cases []Report
	Judgement
	// ProcessID is set for a background job that has started, and Running until it has ended.
	ProcessID string
	Running   bool
}

// Judgement is what judging adds to the Report of a case.
type Judgement struct {
	Name, CheckerMessage string
	Score                *float64
	Difference           *job.Difference
}

// Ending is how a phase ended.
type Ending struct {
	verdict.Verdict
	Usage          job.Usage
	Stdout, Stderr process.Text
	// Denied has those of the earlier phases too.
	Denied []job.Denial
	Forked bool
	// Learned is nil unless the job learns a profile.
	Learned []*seccomp.Profile

	// Displays is nil but for a cell. DisplaysCut says why some are left out.
	Displays    []job.Display
	DisplaysCut string
	Exception   *job.Exception
	StateLost   bool
}

// With returns the Report after a later phase.
func (r Report) With(ending Ending, changes collect.Changes) Report {
	if ending.Denied == nil { // It never ran.
		ending.Denied = r.Denied
	}
	r.Ending, r.Files, r.FilesOmitted = ending, changes.Files, changes.Omitted
	if ending.DisplaysCut != "" {
		r.Warnings = append(r.Warnings, ending.DisplaysCut)
	}
	r.Warnings = append(r.Warnings, changes.Warnings...)
	return r
}
