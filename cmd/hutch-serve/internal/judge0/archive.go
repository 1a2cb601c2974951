package judge0

import (
	"archive/zip"
	"io"
	"path"
	"path/filepath"
	"strings"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
	"github.com/hutch/hutch/runtime/job"
)

const (
	// maxExtracted is for all the archives of one request. Each entry counts entryOverhead more, which bounds their number.
	maxExtracted  job.Size = 64 << 20
	entryOverhead job.Size = 4 << 10
)

// extract returns the files of additional_files, but for one that would replace the source, and takes their size from room.
func extract(archive, source string, room *job.Size) (files []job.Input, err error) {
	const field = "additional_files"
	reader, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, grading.BadField(field, "is not a zip archive in base64: %v", err)
	}
	for _, entry := range reader.File {
		// The reader fails on an entry that is larger than it claims.
		*room -= entryOverhead + job.Size(min(entry.UncompressedSize64, uint64(maxExtracted)))
		name := path.Clean(strings.ReplaceAll(entry.Name, `\`, "/"))
		switch {
		case *room < 0:
			return nil, grading.BadField(field, "holds more than the %v that one request may extract", maxExtracted)
		case entry.Mode().IsDir() || name == source:
			continue
		case !filepath.IsLocal(name) || !entry.Mode().IsRegular():
			return nil, grading.BadField(field, "holds %.200q, which is not a regular file inside the working directory", entry.Name)
		}
		file := job.Input{Path: name}
		if entry.Mode()&0o100 != 0 {
			file.Mode = "0755"
		}
		if file.ContentBase64, err = contentOf(entry); err != nil {
			return nil, grading.BadField(field, "holds %.200q, which cannot be read: %v", entry.Name, err)
		}
		files = append(files, file)
	}
	return files, nil
}

func contentOf(entry *zip.File) ([]byte, error) {
	content, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
