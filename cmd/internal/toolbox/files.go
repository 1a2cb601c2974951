package toolbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/hutch/hutch/runtime/job"
)

type readArguments struct {
	SessionID string `json:"session_id" jsonschema:"What create_sandbox_session returned."`
	Path      string `json:"path" jsonschema:"Absolute, or relative to the working directory."`
	Offset    uint32 `json:"offset,omitempty" jsonschema:"The byte to start at: next_offset of the part before."`
}

type filePart struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Content is empty for an image.
	Content    string `json:"content"`
	NextOffset int64  `json:"next_offset,omitempty"`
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
	image, isImage := asImage(start)
	switch {
	case isImage && whole:
		return Reply{Text: fmt.Sprintf("%s, %d bytes", image.MIME, size), Structured: part, Images: []Image{image}}, nil
	case !whole && (isImage || offset >= len(start)):
		return Reply{}, fmt.Errorf("the file has %d bytes, and read_file reaches the first %v (--max-read): use run_command on it", size, b.config.MaxRead)
	case offset > len(start):
		return Reply{}, fmt.Errorf("offset %d is past the end of the file, which has %d bytes", offset, size)
	case bytes.IndexByte(start, 0) >= 0:
		return Reply{}, fmt.Errorf("the file is not text (%s, %d bytes): use execute_code or run_command on it", http.DetectContentType(start), size)
	}
	end := partEnd(start, offset, int(b.config.MaxText))
	part.Content = string(bytes.ToValidUTF8(start[offset:end], []byte(string(utf8.RuneError))))
	text := part.Content
	switch {
	case size == 0:
		text = "The file is empty."
	case int64(end) < size:
		part.NextOffset = int64(end)
		text += fmt.Sprintf("\n[the file has %d bytes: go on with offset %d]", size, end)
	}
	return Reply{Text: text, Structured: part}, nil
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
	warnings, err := s.Write(ctx, false, input)
	if err != nil {
		return Reply{}, err
	}
	return Reply{Text: strings.Join(append([]string{fmt.Sprintf("Wrote %q.", input.Path)}, warnings...), "\n"), Structured: fileWritten{input.Path}}, nil
}
