package collect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/runtime/job"
)

// maxPatchSize is the most that git apply reads.
const maxPatchSize = 1023<<20 - 1

// writePatch builds the whole patch aside, so that the file is either complete or untouched.
func (c *collection) writePatch(ctx context.Context) error {
	if c.Patch == "" {
		return nil
	}
	draft, err := dirfd.Scratch(c.tracker.config.Dir)
	if err == nil {
		defer draft.Close()
		err = c.draftPatch(ctx, draft)
	}
	if err == nil {
		err = publish(draft, c.Patch)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	return &job.Error{Status: job.SandboxError, Reason: "patch", Message: fmt.Sprintf("no patch was written to %s: %v", c.Patch, err)}
}

// publish copies the draft to path. What is no regular file, such as a pipe, is written to and not replaced.
func publish(draft *os.File, path string) error {
	fill := func(to *os.File) error {
		if _, err := draft.Seek(0, io.SeekStart); err != nil {
			return err
		}
		_, err := io.Copy(to, draft)
		return err
	}
	if info, err := os.Lstat(path); err == nil && isStream(path, info.Mode()) {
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

// isStream trusts a link only in the system's folders, as with /dev/stdout. Any other may be a job's, made by --out.
func isStream(path string, mode os.FileMode) bool {
	if mode&os.ModeSymlink != 0 {
		dir := filepath.Dir(path)
		descriptors, _ := filepath.Match("/proc/*/fd", dir)
		return dir == "/dev" || dir == "/dev/fd" || descriptors
	}
	return !mode.IsRegular()
}

type capped struct {
	w    io.Writer
	room int64
}

func (c *capped) Write(data []byte) (int, error) {
	if c.room -= int64(len(data)); c.room < 0 {
		return 0, errors.New("the patch is past the 1 GiB that git apply reads: use --out")
	}
	return c.w.Write(data)
}
