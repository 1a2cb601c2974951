package hostfiles

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/clamd"
	"github.com/hutch/hutch/runtime/job"
)

// Check refuses the operator's flags where they are sure to fail, so that no job runs in vain. Each may be empty.
func Check(clamdAddress, out, patch string) error {
	if clamdAddress != "" {
		if _, err := clamd.New(clamdAddress); err != nil {
			return job.Invalid("bad_usage", "--clamd: %v", err)
		}
	}
	if out != "" {
		if err := canWriteBelow(out); err != nil {
			return job.Invalid("bad_usage", "--out: cannot write in %q: %v: choose another folder", out, err)
		}
	}
	if patch == "" {
		return nil
	}
	info, err := os.Stat(patch)
	switch {
	case err == nil && info.IsDir():
		return job.Invalid("bad_usage", "--patch: %q is a folder: name a file, such as changes.patch", patch)
	case err == nil && !info.Mode().IsRegular():
		return nil
	}
	if err := canWriteBelow(filepath.Dir(patch)); err != nil {
		return job.Invalid("bad_usage", "--patch: cannot write %q: %v: choose another file", patch, err)
	}
	return nil
}

// canWriteBelow looks at the folder, or at the nearest one above it that exists.
func canWriteBelow(dir string) error {
	err := unix.Access(dir+"/.", unix.W_OK|unix.X_OK)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		return canWriteBelow(parent)
	}
	return err
}
