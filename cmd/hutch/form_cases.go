package main

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hutch/hutch/runtime/job"
)

// withCases returns the form for a job that has cases, and what to call as each ends, which may be nil.
func withCases(usual form, cases []job.Case) (form, func(job.Result)) {
	switch f := usual.(type) {
	case plainForm:
		lines := &casesForm{plainForm: f, total: len(cases)}
		for i, each := range cases {
			lines.width = max(lines.width, utf8.RuneCountInString(caseName(i, each.Name)))
		}
		return lines, lines.printCase
	case *eventsForm:
		// With cases, nothing else is printed meanwhile. The outlet reports a failure.
		return f, func(each job.Result) { _ = writeResult(f.out, `{"event":"case","result":`, each, "}") }
	}
	return usual, nil
}

// casesForm prints a line for each case in place of the program's output, and then a count.
type casesForm struct {
	plainForm
	width, total, ended, passed int
}

func caseName(index int, name string) string { return printable(cmp.Or(name, fmt.Sprint(index+1))) }

func (f *casesForm) printCase(each job.Result) {
	var details []string
	if each.Score != nil {
		details = append(details, fmt.Sprint("score ", *each.Score))
	}
	if each.Success {
		f.passed++
	} else {
		details = append(details, each.Message)
	}
	// The last line of a traceback says what went wrong.
	if said := strings.TrimSpace(each.Stderr); said != "" && (each.Reason == "exit_code" || each.Reason == "signal") {
		details = append(details, fmt.Sprintf("%.120s", said[strings.LastIndexByte(said, '\n')+1:]))
	}
	line := fmt.Sprintf("%-*s  %-13s %6.0f ms %10s  %s", f.width, caseName(f.ended, each.Name), verdictOf(each),
		each.Usage.WallMS, formatSize(each.Usage.PeakMemoryBytes), printable(strings.Join(details, "; ")))
	f.ended++
	_ = writeText(f.stdout, strings.TrimRight(line, " ")+"\n") // The outlet reports a failure.
}

func verdictOf(each job.Result) string {
	switch {
	case each.Success:
		return "passed"
	case each.Reason == "wrong_answer":
		return "wrong answer"
	case each.Status == job.Signaled, each.Reason == "exit_code":
		return "runtime error"
	}
	return strings.ReplaceAll(string(each.Status), "_", " ")
}

func (f *casesForm) report(j job.Job, result job.Result) error {
	if f.ended > 0 {
		if err := writeText(f.stdout, fmt.Sprintf("%d of %d cases passed\n", f.passed, f.total)); err != nil {
			return err
		}
	}
	if f.passed < f.ended && !isOwnError(result) {
		result.Message = "" // That case's line has it.
	}
	return f.plainForm.report(j, result)
}
