package collect

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/internal/hostfiles"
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
		err = hostfiles.Publish(draft, c.Patch)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	return &job.Error{Status: job.SandboxError, Reason: "patch", Message: fmt.Sprintf("no patch was written to %s: %v", c.Patch, err)}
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
