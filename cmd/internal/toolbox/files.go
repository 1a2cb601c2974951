package toolbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"unicode/utf8"

	"github.com/hutch/hutch/runtime/job"
)

type readArguments struct {
	SessionID string `json:"session_id" jsonschema:"What create_sandbox_session returned."`
	Path      string `json:"path" jsonschema:"Absolute, or relative to the working directory."`
	Offset    uint32 `json:"offset,omitempty" jsonschema:"The byte to start at: next_offset of the part before."`
	StartLine uint32 `json:"start_line,omitempty" jsonschema:"The first line to read, counted from 1."`
	EndLine   uint32 `json:"end_line,omitempty" jsonschema:"The last line to read."`
}

type filePart struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Content is empty for an image.
	Content    string `json:"content"`
	NextOffset int64  `json:"next_offset,omitempty"`
	// Lines is 0 for a file that is longer than read_file reaches.
	Lines int `json:"total_lines,omitempty"`
}

type writeArguments struct {
	SessionID     string  `json:"session_id" jsonschema:"What create_sandbox_session returned."`
	Path          string  `json:"path" jsonschema:"Absolute, or relative to the working directory."`
	Content       *string `json:"content,omitempty" jsonschema:"The whole text of the file."`
	ContentBase64 []byte  `json:"content_base64,omitempty" jsonschema:"In place of content: the bytes of the file, in base64."`
	Source        string  `json:"source,omitempty" jsonschema:"In place of content: a file or folder of the host to copy, if the operator allows its path."`
	Mode          string  `json:"mode,omitempty" jsonschema:"Octal permissions, such as 0755."`
}

type fileWritten struct {
	Path string `json:"path"`
	// Replaced counts the places that an edit changed.
	Replaced int      `json:"replaced,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

func (b *Box) readFile(ctx context.Context, arguments readArguments) (Reply, error) {
	s, err := b.session(arguments.SessionID)
	if err != nil {
		return Reply{}, err
	}
	start, size, err := s.ReadFile(ctx, arguments.Path, int64(b.config.MaxRead))
	if err != nil {
		return Reply{}, err
	}
	part, offset, whole := filePart{Path: arguments.Path, Size: size}, int(arguments.Offset), int64(len(start)) == size
	first, last, lines := int(arguments.StartLine), int(arguments.EndLine), countLines(start)
	from, stop := max(offset, lineEnd(start, first-1)), size
	if last > 0 && (last < lines || whole) {
		stop = int64(lineEnd(start, last))
	}
	image, isImage := asImage(start)
	switch {
	case isImage && whole:
		return Reply{Text: fmt.Sprintf("%s, %d bytes", image.MIME, size), Structured: part, Images: []Image{image}}, nil
	case !whole && (isImage || from >= len(start)):
		return Reply{}, fmt.Errorf("the file has %d bytes, and read_file reaches the first %v (--max-read): use run_command on it", size, b.config.MaxRead)
	case offset > len(start):
		return Reply{}, fmt.Errorf("offset %d is past the end of the file, which has %d bytes", offset, size)
	case bytes.IndexByte(start, 0) >= 0:
		return Reply{}, notText(start, size)
	case first > max(lines, 1):
		return Reply{}, fmt.Errorf("start_line %d is past the end of the file, which has %d lines", first, lines)
	case last > 0 && (last < first || stop < int64(from)):
		return Reply{}, fmt.Errorf("end_line %d comes before the start: raise it, or leave it out", last)
	}
	end := partEnd(start[:min(stop, int64(len(start)))], from, int(b.config.MaxText))
	if part.Content = string(bytes.ToValidUTF8(start[from:end], []byte(string(utf8.RuneError)))); whole {
		part.Lines = lines
	}
	text := part.Content
	switch {
	case size == 0:
		text = "The file is empty."
	case int64(end) < stop:
		part.NextOffset = int64(end)
		text += fmt.Sprintf("\n[the file has %d bytes: go on with offset %d]", size, end)
	}
	return Reply{Text: text, Structured: part}, nil
}

func notText(start []byte, size int64) error {
	return fmt.Errorf("the file is not text (%s, %d bytes): use execute_code or run_command on it", http.DetectContentType(start), size)
}

// countLines also counts a last one that has no line break.
func countLines(content []byte) int {
	count := bytes.Count(content, []byte("\n"))
	if len(content) > 0 && content[len(content)-1] != '\n' {
		count++
	}
	return count
}

// lineEnd returns the length of the first count lines.
func lineEnd(content []byte, count int) (end int) {
	for line := range bytes.Lines(content) {
		if count--; count < 0 {
			break
		}
		end += len(line)
	}
	return end
}

// partEnd returns where the part that starts at offset ends, which is never inside a character.
func partEnd(content []byte, offset, limit int) int {
	end := min(len(content), offset+limit)
	for longest := end + utf8.UTFMax; end < min(len(content), longest) && !utf8.RuneStart(content[end]); {
		end++
	}
	return end
}

func (b *Box) writeFile(ctx context.Context, arguments writeArguments) (Reply, error) {
	s, err := b.session(arguments.SessionID)
	if err != nil {
		return Reply{}, err
	}
	input := job.Input{Path: arguments.Path, ContentBase64: arguments.ContentBase64, Source: arguments.Source, Mode: arguments.Mode}
	switch {
	case input.Source != "" && !b.config.HostCopies: // With it, the session checks the path.
		return Reply{}, errors.New("no file of the host may be copied: the operator can allow a folder with --allow-path DIR")
	case arguments.Content != nil:
		input.Content = *arguments.Content
	case input.ContentBase64 == nil && input.Source == "": // Taking that for an empty file would wipe the one that is there.
		return Reply{}, errors.New("write_file needs content, content_base64 or source")
	}
	b.writing.Lock()
	defer b.writing.Unlock()
	warnings, err := s.Write(ctx, false, input)
	if err != nil {
		return Reply{}, err
	}
	reply := Reply{Text: fmt.Sprintf("Wrote %q.", input.Path), Structured: fileWritten{Path: input.Path}}
	for _, warning := range warnings {
		reply.warn(warning)
	}
	return reply, nil
}
