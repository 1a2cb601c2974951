package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
)

// The longest lists in a Reply.
const (
	mostFiles   = 100
	mostResults = 20
	mostDenials = 20
)

// runResult is a Result as a model gets it.
type runResult struct {
	job.Result
	// Output has a cell's output and values in the order that they came, if the other fields would give another.
	Output string `json:"output,omitempty"`
}

func (b *Box) reply(ctx context.Context, result job.Result, order *transcript) Reply {
	images, warnings := b.pictures(ctx, result)
	result.Warnings = slices.Concat(result.Warnings, warnings)
	short := runResult{Result: b.shorten(result)}
	short.Output = order.interleave(result, short.Results, int(b.config.MaxText))
	return Reply{
		Text:       cmp.Or(short.describe(), "It ran, and printed nothing."),
		Structured: short,
		Failed:     result.Status != job.OK,
		Images:     images,
		Stored:     append(stored(short.Result), figures(short.Result)...),
	}
}

// shorten fits a Result to a model's context, since some clients show the model the structured form in place of the text.
func (b *Box) shorten(r job.Result) job.Result {
	limit := int(b.config.MaxText)
	cut := func(text string, limit int) string {
		r.Truncated = r.Truncated || len(text) > limit
		return clip(text, limit)
	}
	r.Stdout, r.Stderr, r.StdoutBase64, r.StderrBase64 = cut(r.Stdout, limit), cut(r.Stderr, limit), nil, nil
	r.Message = clip(r.Message, limit)
	if r.Text != nil {
		r.Text = new(cut(*r.Text, limit))
	}
	if e := r.Exception; e != nil {
		r.Exception = &job.Exception{Name: cut(e.Name, limit), Value: cut(e.Value, limit), Traceback: cut(e.Traceback, limit)}
	}

	if extra := len(r.Results) - mostResults; extra > 0 { // The main result comes last.
		r.Results, r.Warnings = r.Results[extra:], append(r.Warnings, fmt.Sprintf("the first %d values shown are left out", extra))
	}
	var texts []string
	for _, shown := range r.Results {
		texts = append(texts, cli.DisplayText(shown))
	}
	r.Results = slices.Clone(r.Results)
	for i, text := range clipAll(texts, limit) {
		r.Results[i] = job.Display{Text: text, IsMainResult: r.Results[i].IsMainResult, Figure: r.Results[i].Figure}
		r.Truncated = r.Truncated || text != texts[i]
	}

	if extra := len(r.Denied) - mostDenials; extra > 0 {
		r.Denied, r.Warnings = r.Denied[:mostDenials], append(r.Warnings, fmt.Sprintf("%d more denials are left out", extra))
	}
	r.FilesOmitted += max(0, len(r.Files)-mostFiles)
	r.Files = slices.Clone(r.Files[:min(len(r.Files), mostFiles)])
	for i := range r.Files {
		r.Files[i].Content, r.Files[i].Encoding = nil, ""
	}
	return r
}

// clip keeps the start and the end of a text that is longer than limit bytes, and says how much lay between.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := limit/2, len(text)-limit/2
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:head], tail-head, text[tail:])
}

// sections are the labelled parts of a Reply's text.
type sections []string

func (s *sections) add(label, text string) {
	if text = strings.TrimRight(text, "\n"); text != "" {
		*s = append(*s, label+text)
	}
}

func (s *sections) addOutput(stdout, stderr string, values []job.Display) {
	s.add("stdout:\n", stdout)
	s.add("stderr:\n", stderr)
	for _, shown := range values {
		if s.add("result:\n", shown.Text); shown.Figure != nil {
			s.add("stored as ", shown.Figure.WorkspaceRef)
		}
	}
}

func (s *sections) String() string { return strings.Join(*s, "\n") }

// describe returns "" when a job went well and has nothing to show.
func describe(r job.Result) string { return runResult{Result: r}.describe() }

func (r runResult) describe() string {
	var text sections
	if r.Status != job.OK {
		text.add(string(r.Status)+": ", r.Message)
	}
	if text.add("", r.Output); r.Output == "" {
		text.addOutput(r.Stdout, r.Stderr, r.Results)
	}
	if e := r.Exception; e != nil {
		text.add("", cmp.Or(e.Traceback, e.Name+": "+e.Value))
	}
	text.add("changed files:\n", describeFiles(r.Result))
	for _, denial := range r.Denied {
		text.add("denied by the operator's settings: ", denial.Kind+" "+denial.Name)
	}
	if r.StateLost {
		text.add("", "The session's variables were lost. Its files are kept.")
	}
	for _, warning := range r.Warnings {
		text.add("warning: ", warning)
	}
	return text.String()
}

// warn adds a warning to both forms of a Reply, since a client may show the model only one.
func (r *Reply) warn(warning string) {
	r.Text += "\nwarning: " + warning
	switch structured := r.Structured.(type) {
	case runResult:
		structured.Warnings = append(structured.Warnings, warning)
		r.Structured = structured
	case fileWritten:
		structured.Warnings = append(structured.Warnings, warning)
		r.Structured = structured
	case processState:
		structured.Warnings = append(structured.Warnings, warning)
		r.Structured = structured
	}
}

func describeFiles(r job.Result) string {
	var list strings.Builder
	for _, file := range r.Files {
		fmt.Fprintf(&list, "%s %q", file.Change, file.Path)
		if file.Type == "file" && file.Change != "deleted" {
			fmt.Fprintf(&list, " (%d bytes)", file.Size)
		}
		if file.Skipped != "" {
			fmt.Fprintf(&list, ", not collected: %s", file.Skipped)
		}
		list.WriteByte('\n')
	}
	if r.FilesOmitted > 0 {
		fmt.Fprintf(&list, "and %d more", r.FilesOmitted)
	}
	return list.String()
}

func stored(r job.Result) []job.File {
	return slices.DeleteFunc(slices.Clone(r.Files), func(file job.File) bool { return file.WorkspaceRef == "" })
}

func figures(r job.Result) (files []job.File) {
	for _, shown := range r.Results {
		if f := shown.Figure; f != nil && f.WorkspaceRef != "" {
			files = append(files, job.File{Path: f.Name, MIME: f.MIME, Size: f.Size, WorkspaceRef: f.WorkspaceRef})
		}
	}
	return files
}
