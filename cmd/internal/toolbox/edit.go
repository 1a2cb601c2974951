package toolbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

// mostLinks is as many as Linux follows.
const mostLinks = 40

type editArguments struct {
	SessionID string `json:"session_id" jsonschema:"What create_sandbox_session returned."`
	Path      string `json:"path" jsonschema:"Absolute, or relative to the working directory."`
	OldText   string `json:"old_text" jsonschema:"The exact text to replace, with its indentation."`
	NewText   string `json:"new_text" jsonschema:"What to put in its place."`
	All       bool   `json:"all,omitempty" jsonschema:"Replace every occurrence."`
}

func (b *Box) editFile(ctx context.Context, arguments editArguments) (Reply, error) {
	s, err := b.session(arguments.SessionID)
	if err != nil {
		return Reply{}, err
	}
	b.writing.Lock()
	defer b.writing.Unlock()
	target, err := followLinks(ctx, s, arguments.Path)
	if err != nil {
		return Reply{}, err
	}
	content, size, err := s.ReadFile(ctx, target, int64(b.config.MaxRead))
	switch {
	case err != nil:
		return Reply{}, err
	case int64(len(content)) < size:
		return Reply{}, tooLargeToEdit(b.config.MaxRead)
	case strings.Contains(string(content), "\x00"):
		return Reply{}, notText(content, size)
	}
	edited, count, line, err := arguments.apply(string(content), b.config.MaxRead)
	if err != nil {
		return Reply{}, fmt.Errorf("nothing was changed: %w", err)
	}
	if err := s.Put(ctx, job.Input{Path: target, ContentBase64: []byte(edited)}); err != nil {
		return Reply{}, err
	}
	text := fmt.Sprintf("Edited %q at line %d.", arguments.Path, line)
	if count > 1 {
		text = fmt.Sprintf("Edited %q in %d places, from line %d on.", arguments.Path, count, line)
	}
	return Reply{Text: text, Structured: fileWritten{Path: arguments.Path, Replaced: count}}, nil
}

func tooLargeToEdit(limit job.Size) error {
	return fmt.Errorf("edit_file handles files of up to %v (--max-read): use run_command on this one", limit)
}

// apply returns the edited text, how many places have changed, and the line of the first.
func (a editArguments) apply(content string, limit job.Size) (edited string, count, line int, err error) {
	before, after := a.OldText, a.NewText
	// Models write LF, whatever the file has.
	if crlf := strings.Count(content, "\r\n"); crlf > 0 && (crlf == strings.Count(content, "\n") || !strings.Contains(content, before)) {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		before, after = toCRLF.Replace(before), toCRLF.Replace(after)
	}
	first, count := strings.Index(content, before), strings.Count(content, before)
	lineAt := func(offset int) int { return strings.Count(content[:offset], "\n") + 1 }
	switch {
	case before == "":
		err = errors.New("old_text is empty: give the text to replace, or use write_file")
	case before == after:
		err = errors.New("old_text and new_text are the same")
	case count == 0 && strings.Contains(withoutSpace(content), withoutSpace(before)):
		err = errors.New("old_text occurs 0 times, though it would with other spaces, tabs or line breaks: copy it from read_file")
	case count == 0:
		err = errors.New("old_text occurs 0 times: copy it from read_file")
	case !a.All && strings.Contains(content[first+1:], before): // Count misses an occurrence that overlaps another.
		err = fmt.Errorf("old_text occurs %d times, first at line %d and last at line %d: add the lines around the one that you mean, or set all",
			max(count, 2), lineAt(first), lineAt(strings.LastIndex(content, before)))
	case len(content)+count*(len(after)-len(before)) > int(limit):
		err = tooLargeToEdit(limit)
	default:
		return strings.ReplaceAll(content, before, after), count, lineAt(first), nil
	}
	return "", 0, 0, err
}

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

// followLinks returns the file that a name leads to. A write to a link would replace the link.
func followLinks(ctx context.Context, s *session.Session, name string) (string, error) {
	for range mostLinks {
		entry, err := s.Stat(ctx, name)
		if err != nil || entry.Type != "symlink" {
			return cmp.Or(string(entry.PathBase64), entry.Path), err
		}
		if name = entry.Target; !path.IsAbs(name) {
			name = path.Join(path.Dir(entry.Path), name)
		}
	}
	return "", errors.New("the path leads through too many links")
}
