package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
)

// readJob reads a Job from a file. What the flags set wins over it, but their files, mounts and secrets add to its own.
func readJob(ctx context.Context, path string, flags job.Job) (job.Job, error) {
	limit, err := job.MaxSize()
	if err != nil {
		return flags, err
	}
	written, err := readFile(ctx, path, limit)
	if err != nil {
		return flags, err
	}
	j, err := job.Parse(written)
	if err != nil || reflect.ValueOf(flags).IsZero() {
		return j, err
	}
	files, mounts := slices.Concat(j.Files, flags.Files), slices.Concat(j.Mounts, flags.Mounts)
	secrets := slices.Concat(j.Secrets, flags.Secrets)
	// A flag such as --checker may need the file's cases.
	probe := flags
	if probe.Cases == nil {
		probe.Cases = j.Cases
	}
	if err := probe.Validate(); err != nil {
		return j, err
	}
	overrides, err := json.Marshal(flags)
	if err != nil {
		return j, err
	}
	j, err = job.ParseOver(written, overrides)
	j.Files, j.Mounts, j.Secrets = files, mounts, secrets
	return j, err
}

// readWhole reads what goes into a Job, and so may be no larger than one.
func readWhole(ctx context.Context, path string) ([]byte, error) {
	limit, err := job.MaxSize()
	if err != nil {
		return nil, err
	}
	content, err := readFile(ctx, path, limit)
	if job.Size(len(content)) > limit {
		return nil, job.Invalid("job_too_large", "%q is more than %v: copy large data in as a file, or raise $HUTCH_MAX_JOB_SIZE", path, limit)
	}
	return content, err
}

// readFile reads a file, or stdin for "-", up to one byte past the limit.
func readFile(ctx context.Context, path string, limit job.Size) ([]byte, error) {
	var content bytes.Buffer
	err := unlessInterrupted(ctx, 0, func() (err error) {
		file := os.Stdin
		if path != "-" {
			if file, err = os.Open(path); err != nil {
				return err
			}
			defer file.Close()
		}
		if info, err := file.Stat(); err == nil {
			content.Grow(int(min(info.Size(), int64(limit))) + bytes.MinRead + 1)
		}
		_, err = content.ReadFrom(io.LimitReader(file, int64(limit)+1))
		return err
	})
	switch {
	case errors.Is(err, context.Canceled):
		return nil, err
	case err != nil:
		return nil, cli.Unreadable(path, err)
	}
	return content.Bytes(), nil
}
