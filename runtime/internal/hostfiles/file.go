package hostfiles

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/hutch/hutch/internal/durable"
)

// Publish copies the draft to path. What is no regular file, such as a pipe, is written to and not replaced.
func Publish(draft *os.File, path string) error {
	fill := func(to *os.File) error {
		if _, err := draft.Seek(0, io.SeekStart); err != nil {
			return err
		}
		_, err := io.Copy(to, draft)
		return err
	}
	if IsStream(path) {
		to, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		return errors.Join(fill(to), to.Close())
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return durable.Write(path, 0o666, fill)
}

// IsStream reports whether there is something at path that must not be replaced, such as a device or a pipe. It trusts a
// link only in the system's folders, as with /dev/stdout. Any other may be a job's, made by --out.
func IsStream(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	if info.Mode()&os.ModeSymlink != 0 {
		dir := filepath.Dir(path)
		descriptors, _ := filepath.Match("/proc/*/fd", dir)
		return dir == "/dev" || dir == "/dev/fd" || descriptors
	}
	return !info.Mode().IsRegular()
}
