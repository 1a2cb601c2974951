// Package stdin keeps a failed read of a job's input from passing for its end.
package stdin

import (
	"context"
	"errors"
	"io"

	"github.com/hutch/hutch/runtime/job"
)

const reason = "stdin"

// Guard returns a context that ends when a read of input fails, and the reader to use. Input may be nil.
func Guard(ctx context.Context, input io.Reader) (_ context.Context, _ io.Reader, release func()) {
	if input == nil {
		return ctx, nil, func() {}
	}
	ctx, fail := context.WithCancelCause(ctx)
	return ctx, guarded{input, fail}, func() { fail(nil) }
}

// Failure returns the error of a job whose context was ended by [Guard], or nil.
func Failure(ctx context.Context) error {
	if failed, ok := errors.AsType[*job.Error](context.Cause(ctx)); ok && failed.Reason == reason {
		return failed
	}
	return nil
}

type guarded struct {
	input io.Reader
	fail  context.CancelCauseFunc
}

func (g guarded) Read(buffer []byte) (int, error) {
	size, err := g.input.Read(buffer)
	if err != nil && err != io.EOF && !errors.Is(err, context.Canceled) {
		g.fail(job.Invalid(reason, "stdin could not be read to its end, so the program was stopped: %v: give it a file, a pipe or /dev/null", err))
	}
	return size, err
}
