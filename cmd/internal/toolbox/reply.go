package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hutch/hutch/runtime/job"
)

// The longest lists in a Reply.
const (
	mostFiles   = 100
	mostResults = 20
	mostDenials = 20
)

func (b *Box) reply(ctx context.Context, result job.Result) Reply {
	images, warnings := b.pictures(ctx, result)
	result.Warnings = slices.Concat(result.Warnings, warnings)
	result = b.shorten(result)
	return Reply{
		Text:       cmp.Or(describe(result), "It ran, and printed nothing."),
		Structured: result,
		Failed:     result.Status != job.OK,
		Images:     images,
		Stored:     stored(result),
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
	r.Results = slices.Clone(r.Results)
	for i, shown := range r.Results {
		text := cmp.Or(shown.Markdown, shown.Text, string(shown.JSON), shown.LaTeX, shown.HTML, shown.SVG)
		r.Results[i] = job.Display{Text: cut(text, limit/len(r.Results)), IsMainResult: shown.IsMainResult}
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

// describe returns "" when a job went well and has nothing to show.
func describe(r job.Result) string {
	var parts []string
	add := func(label, text string) {
		if text = strings.TrimRight(text, "\n"); text != "" {
			parts = append(parts, label+text)
		}
	}
	if r.Status != job.OK {
		add(string(r.Status)+": ", r.Message)
	}
	add("stdout:\n", r.Stdout)
	add("stderr:\n", r.Stderr)
	for _, shown := range r.Results {
		add("result:\n", shown.Text)
	}
	if e := r.Exception; e != nil {
		add("", cmp.Or(e.Traceback, e.Name+": "+e.Value))
	}
	add("changed files:\n", describeFiles(r))
	for _, denial := range r.Denied {
		add("denied by the operator's settings: ", denial.Kind+" "+denial.Name)
	}
	if r.StateLost {
		add("", "The session's variables were lost. Its files are kept.")
	}
	for _, warning := range r.Warnings {
		add("warning: ", warning)
	}
	return strings.Join(parts, "\n")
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
