package cli

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hutch/hutch/cmd/internal/terminal"
)

// PatchOnStdout reports whether --patch asks for stdout, which then carries nothing else.
func (f *OperatorFlags) PatchOnStdout() bool { return f.chosen.Patch == "-" }

// Deliver calls work, and then prints the patch if it goes to stdout. That may be a socket, which no path opens, or a
// terminal, so work writes it to a temporary file.
func (f *OperatorFlags) Deliver(stdoutIsTaken bool, work func() error) error {
	if !f.PatchOnStdout() {
		return work()
	}
	if stdoutIsTaken {
		return UsageError("--patch - and JSON cannot share stdout: give --patch a file")
	}
	dir, err := os.MkdirTemp("", "hutch-patch")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	f.patchFile = filepath.Join(dir, "stdout")
	failure := work()
	patch, err := os.Open(f.patchFile)
	if errors.Is(err, fs.ErrNotExist) {
		return failure // The job never got as far.
	} else if err == nil {
		defer patch.Close()
		_, err = io.Copy(terminal.Guard(os.Stdout), patch)
	}
	return cmp.Or(err, failure)
}
