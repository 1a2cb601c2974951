// Package mediatype names the MIME type of a file by its content, and among kinds of text by its name.
package mediatype

import (
	"cmp"
	"path"
	"strings"

	"github.com/gabriel-vasile/mimetype"
)

const (
	// SniffBytes is how much of a file Of needs.
	SniffBytes = 3072
	plainText  = "text/plain"
	plainBytes = "application/octet-stream"
)

// Of goes by content. The name only tells apart what content cannot, such as Markdown from other text. The host's
// own table of extensions is not used, so that a Result does not depend on the host.
func Of(name string, head []byte, text bool) string {
	extension := strings.ToLower(path.Ext(name))
	if byName := textType(extension); text && byName != "" {
		return byName
	}
	found, _, _ := strings.Cut(mimetype.Detect(head).String(), ";")
	switch {
	case text && found == plainBytes:
		return plainText
	case !text && found == plainText:
		// Such as a CSV file in Latin-1 or UTF-16. With nothing but a few odd bytes to go by, it is no text.
		return cmp.Or(textType(extension), plainBytes)
	}
	return found
}

func textType(extension string) string {
	switch extension {
	case ".txt", ".log":
		return plainText
	case ".csv", ".css", ".html", ".xml", ".markdown":
		return "text/" + extension[1:]
	case ".json", ".yaml", ".toml", ".sql":
		return "application/" + extension[1:]
	case ".c", ".go", ".java", ".r", ".tex", ".diff":
		return "text/x-" + extension[1:]
	case ".md":
		return "text/markdown"
	case ".htm":
		return "text/html"
	case ".tsv":
		return "text/tab-separated-values"
	case ".js", ".mjs", ".cjs":
		return "text/javascript"
	case ".ts":
		return "text/x-typescript"
	case ".py":
		return "text/x-python"
	case ".sh", ".bash":
		return "text/x-shellscript"
	case ".h":
		return "text/x-c"
	case ".cc", ".cpp", ".hpp":
		return "text/x-c++"
	case ".patch":
		return "text/x-diff"
	case ".yml":
		return "application/yaml"
	case ".jsonl", ".ndjson":
		return "application/x-ndjson"
	case ".ipynb":
		return "application/x-ipynb+json"
	case ".svg":
		return "image/svg+xml"
	}
	return ""
}
