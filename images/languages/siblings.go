package languages

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
)

// The working directory is the job's, so the host reads only so much of it.
const (
	maxSiblings    = 1000
	maxSiblingRead = 1 << 20
	maxTotalRead   = 64 << 20
)

// siblings lists the other source files in one folder of the working directory.
func (d *draft) siblings(dir string, extensions []string) ([]string, error) {
	if d.Files == nil {
		return nil, nil
	}
	entries, _ := fs.ReadDir(d.Files, dir) // The compiler reports what it misses from a folder that cannot be read.
	var names []string
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		hidden := entry.Name()[0] == '.'
		if !entry.IsDir() && !hidden && name != d.name && slices.Contains(extensions, path.Ext(name)) {
			names = append(names, name)
		}
	}
	d.filesSeen += len(names)
	return names, d.checkSiblings()
}

func (d *draft) checkSiblings() error {
	if d.filesSeen <= maxSiblings && d.bytesRead <= maxTotalRead {
		return nil
	}
	return fmt.Errorf("more than %d source files or %d MiB of them lie beside the program: move those that are not part of it, or build it in setup",
		maxSiblings, maxTotalRead>>20)
}

// read returns the start of a file in the working directory, or nil.
func (d *draft) read(name string) []byte {
	if d.bytesRead > maxTotalRead {
		return nil
	}
	content := d.readUpTo(name, maxSiblingRead)
	d.bytesRead += len(content)
	return content
}

func (d *draft) readUpTo(name string, limit int) []byte {
	if d.Files == nil {
		return nil
	}
	file, err := d.Files.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, int64(limit)))
	return content
}

// preferInPlace runs the working directory's own copy of a source that could not be saved there, if it is the same.
// It is for tools that find a program's other files from the source's path, and that mind neither BOM nor CRLF.
func (d *draft) preferInPlace() {
	if d.displaced() && d.Code != "" && bytes.Equal(d.readUpTo(d.name, len(d.Code)+1), []byte(d.Code)) {
		d.inPlace = path.Join(d.Workdir, d.name)
	}
}
