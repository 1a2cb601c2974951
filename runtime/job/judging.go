package job

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"
)

// Case is one input of a program that is judged.
type Case struct {
	// Name is echoed in the case's Result.
	Name  string   `json:"name,omitempty"`
	Stdin string   `json:"stdin,omitempty"`
	Args  []string `json:"args,omitempty"`
	// ExpectedStdout is nil when any output passes. It never enters the program's sandbox.
	ExpectedStdout *string `json:"expected_stdout,omitempty"`
	// StdinSource and ExpectedSource are files of the host, in place of Stdin and ExpectedStdout.
	StdinSource    string `json:"stdin_source,omitempty" host:"path"`
	ExpectedSource string `json:"expected_source,omitempty" host:"path"`
	// Timeout takes the place of the Job's.
	Timeout Duration `json:"timeout,omitempty"`
}

// Program is a checker or an interactor. Its fields mean what a Job's do, and it takes none from its Job.
type Program struct {
	Language    string   `json:"language,omitempty"`
	Code        string   `json:"code,omitempty"`
	Filename    string   `json:"filename,omitempty"`
	CompileArgs []string `json:"compile_args,omitempty"`
	// Args follow those of the convention.
	Args   []string `json:"args,omitempty"`
	Image  string   `json:"image,omitempty"`
	Files  []Input  `json:"files,omitempty"`
	Limits Limits   `json:"limits,omitzero"`
}

// Job returns the Program as a Job of its own.
func (p Program) Job() Job {
	return Job{
		Language: p.Language, Code: p.Code, Filename: p.Filename, CompileArgs: p.CompileArgs, Args: p.Args, Image: p.Image, Files: p.Files, Limits: p.Limits,
	}
}

// Difference is the first place at which an output is not the expected one.
type Difference struct {
	// Line and Column count from 1, in the output's lines and bytes.
	Line   int64 `json:"line"`
	Column int64 `json:"column"`
	// Expected and Actual are the start of what each has from there. One that is empty has ended.
	Expected string `json:"expected"`
	Actual   string `json:"actual"`
}

func (j Job) validateJudging() error {
	judged := len(j.Cases) > 0
	switch {
	case j.Cases != nil && !judged:
		return badField("cases", "the list is empty, so any program would pass: give the cases, or leave the field out")
	case j.Tolerance != nil && (!(*j.Tolerance >= 0) || math.IsInf(*j.Tolerance, 0)):
		return badField("tolerance", "it must be 0 or more, such as 1e-6")
	case j.TestCode != "" && strings.Trim(j.TestCode, " \t\r\n\ufeff") == "":
		return errNoTests()
	case j.Tolerance != nil && j.Compare != "" && j.Compare != "float":
		return Invalid("conflict", "tolerance is for compare \"float\", not %.40q: leave one of them out", j.Compare)
	case !judged && (j.Checker != nil || j.Interactor != nil):
		return Invalid("conflict", "a checker or an interactor decides cases, and the job has none: give cases (--cases)")
	case j.Interactor != nil && j.MergeStderr:
		return Invalid("conflict", "merge_stderr would send the program's stderr to the interactor: leave it out")
	case j.TestCode != "" && len(j.Command) > 0:
		return Invalid("conflict", "test_code runs after code, not after a command: give the program as code")
	case j.TestCode != "" && j.Cell != nil && *j.Cell:
		return Invalid("conflict", "test_code follows a program, not a cell: leave cell out")
	}
	for i, each := range j.Cases {
		if err := each.validate(fmt.Sprintf("cases[%d]", i)); err != nil {
			return err
		}
	}
	return cmp.Or(
		oneOf("compare", j.Compare, "trim", "exact", "tokens", "float"),
		oneOf("convention", j.Convention, "testlib", "kattis"),
		j.Checker.validate("checker"),
		j.Interactor.validate("interactor"),
	)
}

func errNoTests() error {
	return badField("test_code", "it is empty, so any program would pass: give the tests, or leave the field out")
}

func (c Case) validate(field string) error {
	switch {
	case c.Stdin != "" && c.StdinSource != "":
		return Invalid("conflict", "%s: give only one of stdin and stdin_source", field)
	case c.ExpectedStdout != nil && c.ExpectedSource != "":
		return Invalid("conflict", "%s: give only one of expected_stdout and expected_source", field)
	}
	return cmp.Or(
		validateArguments(field+".args", c.Args),
		validatePath(field+".stdin_source", c.StdinSource),
		validatePath(field+".expected_source", c.ExpectedSource),
		atLeast(field+".timeout", c.Timeout, Duration(time.Millisecond)),
	)
}

func (p *Program) validate(field string) error {
	switch {
	case p == nil:
		return nil
	case strings.TrimSpace(p.Code) == "":
		return badField(field+".code", "it is missing or empty: give the program's source")
	}
	if err := p.Job().Validate(); err != nil {
		refused := ErrorResult(Job{}, err)
		return Invalid(refused.Reason, "%s: %s", field, refused.Message)
	}
	return nil
}
