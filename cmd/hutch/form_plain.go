package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

const (
	exitTimeout = 124
	// denialsShown keeps a program that tries everything from filling the screen.
	denialsShown = 12
)

// plainForm lets the program's output through, and adds hutch's own few lines on stderr.
type plainForm struct {
	stdout, stderr *outlet
	quiet          bool
	// out is the folder of --out.
	out string
}

func (f plainForm) streams() (stdout, stderr io.Writer) { return f.stdout, f.stderr }

func (f plainForm) displays() func(job.Display) {
	return func(display job.Display) {
		text := asLines(cli.DisplayText(display))
		if text != "" && f.stdout.endsMidLine() {
			text = "\n" + text
		}
		_ = writeText(f.stdout, text) // The outlet reports a failure.
	}
}

func (plainForm) skipped(bytes int64) { notify("%s of output is no longer kept", formatSize(bytes)) }

func (f plainForm) takeConsole(ctx context.Context) (<-chan job.Terminal, func()) {
	return takeConsole(ctx, f.stdout.file)
}

func (f plainForm) report(j job.Job, result job.Result) error {
	if result.Running {
		if err := writeText(f.stdout, result.ProcessID+"\n"); err != nil {
			return err
		}
	}
	if err := f.printUnstreamed(result); err != nil {
		return err
	}
	notes := append(remarks(j, result), describeFigures(result.Results, f.out)...)
	listsChanges := !f.quiet && len(result.Files)+result.FilesOmitted > 0
	if f.stderr.endsMidLine() && (len(notes) > 0 || listsChanges) {
		fmt.Fprintln(f.stderr)
	}
	for _, note := range notes {
		notify("%s", note)
	}
	if listsChanges {
		printChanges(result)
	}
	return plainExitCode(result)
}

// printUnstreamed prints what only the Result holds: the output of a failed setup or compiler, and a cell's exception.
func (f plainForm) printUnstreamed(result job.Result) error {
	var complaints string
	if result.Status == job.SetupError || result.Status == job.CompileError {
		complaints = asLines(result.Stdout) + asLines(result.Stderr)
	}
	if raised := result.Exception; raised != nil {
		complaints += asLines(cmp.Or(raised.Traceback, raised.Name+": "+raised.Value))
	}
	return writeText(f.stderr, complaints)
}

func writeText(w io.Writer, text string) (err error) {
	if text != "" {
		_, err = io.WriteString(w, text)
	}
	return err
}

func asLines(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// remarks are what a person must know beside the program's own output.
func remarks(j job.Job, result job.Result) []string {
	var notes []string
	// A program that exits with a code has spoken for itself, unless hutch knows more.
	// What it knows follows a semicolon, after any words of the program's, which are quoted.
	knowsMore := strings.Contains(result.Message[strings.LastIndexByte(result.Message, '"')+1:], "; ")
	if ownWords := result.Status == job.Failed && (result.Reason == "exit_code" || result.Exception != nil); result.Message != "" && (!ownWords || knowsMore) {
		notes = append(notes, result.Message)
	}
	notes = append(notes, explainDenials(j, result)...)
	if result.StateLost {
		notes = append(notes, "the session's variables were lost; its files are kept")
	}
	if missing := result.Isolation.Missing; len(missing) > 0 {
		notes = append(notes, "ran without a limit on "+strings.Join(missing, ", ")+", as --allow-missing permits")
	}
	return append(notes, result.Warnings...)
}

func explainDenials(j job.Job, result job.Result) []string {
	var notes []string
	for _, kind := range []struct{ name, label string }{{"syscall", "system calls"}, {"host", "hosts"}, {"import", "imports"}} {
		var (
			names, counted []string
			socket         *[3]int
		)
		for _, denial := range result.Denied {
			if denial.Kind == kind.name {
				socket = cmp.Or(socket, denial.Socket)
				names, counted = append(names, denial.Name), append(counted, fmt.Sprintf("%s (%d)", denial.Name, denial.Count))
			}
		}
		if len(names) == 0 {
			continue
		}
		if len(counted) > denialsShown {
			counted = append(counted[:denialsShown], fmt.Sprintf("and %d more", len(counted)-denialsShown))
		}
		remedy := howToAllow(kind.name, names[:min(len(names), denialsShown)], socket, cmp.Or(j.Seccomp, result.Isolation.Seccomp))
		if kind.name == "host" && strings.Contains(result.Message, "--allow-host") {
			remedy = nil
		} else if kind.name != "import" && result.SessionID != "" && regexp.MustCompile("--(seccomp|allow-host)").MatchString(strings.Join(remedy, " ")) {
			remedy = append(remedy, "a session takes that flag only when it is created")
		}
		notes = append(notes, strings.Join(append([]string{"denied " + kind.label + ": " + strings.Join(counted, ", ")}, remedy...), "\n"))
	}
	return notes
}

func howToAllow(kind string, names []string, socket *[3]int, profileName string) []string {
	if kind != "syscall" {
		return []string{fmt.Sprintf("to allow one, add --allow-%s %s", kind, names[0])}
	}
	profile, err := seccomp.Load(profileName, "")
	if err != nil {
		return []string{"to allow one, add it to the seccomp profile " + profileName}
	}
	return profile.Advise(names, socket)
}

func plainExitCode(result job.Result) error {
	switch {
	case result.Status == job.OK:
		return nil
	case isOwnError(result):
		return cli.ExitCode(cli.ExitOwnError)
	case result.Status == job.Timeout:
		return cli.ExitCode(exitTimeout)
	}
	// A child can be killed for memory while its parent exits with 0.
	return cli.ExitCode(max(result.ExitCode, 1))
}
