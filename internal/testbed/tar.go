package testbed

import (
	"archive/tar"
	"bytes"
	"strings"
	"time"
)

// File is an entry of Tar that may hold any bytes.
type File struct {
	Name    string
	Content []byte
}

// Tar returns an archive of entries. Each is a File, a tar.Header without content, or a string of one of these forms:
//
//	folder/    file=content    symlink->target    hardlink=>target    empty-file
func Tar(entries ...any) []byte {
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	for _, entry := range entries {
		var header tar.Header
		var text string
		switch entry := entry.(type) {
		case tar.Header:
			header = entry
		case File:
			header, text = tar.Header{Name: entry.Name, Mode: 0o755, Size: int64(len(entry.Content))}, string(entry.Content)
		case string:
			header, text = parseEntry(entry)
		}
		if err := archive.WriteHeader(&header); err != nil {
			panic(err)
		}
		_, _ = archive.Write([]byte(text)) // It has the size that the header gives.
	}
	_ = archive.Close() // A header that promises content leaves the archive cut, as its test wants.
	return content.Bytes()
}

func parseEntry(entry string) (header tar.Header, content string) {
	header = tar.Header{Typeflag: tar.TypeReg, Mode: 0o755, ModTime: time.Unix(1_700_000_000, 0)}
	var found bool
	if header.Name, header.Linkname, found = strings.Cut(entry, "->"); found {
		header.Typeflag = tar.TypeSymlink
	} else if header.Name, header.Linkname, found = strings.Cut(entry, "=>"); found {
		header.Typeflag = tar.TypeLink
	} else if header.Name, content, found = strings.Cut(entry, "="); !found && strings.HasSuffix(entry, "/") {
		header.Typeflag = tar.TypeDir
	}
	header.Size = int64(len(content))
	return header, content
}
