// Package sandbox runs untrusted code.
//
// Call [Init] first in main, and then [Run] for each job. [Start] keeps a sandbox for several. What the program did is
// in the [job.Result]; an error means that hutch refused the job or failed to run it, and the Result then says so too.
//
// Package pool runs many jobs much more quickly, and package session keeps a sandbox beyond the calling process.
package sandbox

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/engine"
	"github.com/hutch/hutch/runtime/internal/reexec"
	"github.com/hutch/hutch/runtime/internal/rootless"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

// Options are the operator's settings, which no Job can change. [job.Options] explains each. The zero value is ready to use.
type Options job.Options

// Init must come first in main, or in TestMain. hutch runs the calling program again for parts of its work, and then
// Init does not return. For an ordinary user it restarts the program, as the same process, inside a user namespace.
func Init() {
	container.Init()
	if run := reexec.Requested(); run != nil {
		os.Exit(run()) //nolint:forbidigo // The process was started for this alone.
	}
	rootless.Enter()
}

// Run runs one job in a sandbox of its own. When ctx ends the job is killed, and its status is [job.Cancelled].
func Run(ctx context.Context, j job.Job, options Options) (job.Result, error) {
	return engine.Run(ctx, j, job.Options(options))
}

// Learn is [Run] under the default seccomp profile. It also returns the smallest profile that allows what the program
// did, or nil if the program did not start.
func Learn(ctx context.Context, j job.Job, options Options) (job.Result, *seccomp.Profile, error) {
	return engine.Learn(ctx, j, job.Options(options))
}

// Sandbox keeps files and processes from one job to the next, until it is closed. Its calls take turns.
type Sandbox struct {
	mutex   sync.Mutex
	inner   *engine.Session
	options job.Options
	closed  bool
}

var errClosed = errors.New("the sandbox is closed: start another")

// Start opens a sandbox as a Job without a program describes it, writes its files and runs its setup. Unless the Result
// is ok, the Sandbox is nil.
func Start(ctx context.Context, j job.Job, options Options) (*Sandbox, job.Result, error) {
	inner, result, err := engine.Start(ctx, j, job.Options(options), engine.Storage{})
	if inner == nil {
		return nil, result, err
	}
	return &Sandbox{inner: inner, options: job.Options(options)}, result, nil
}

// Run runs one job. What the Job leaves unset is the sandbox's; its image, mounts, network, profile, memory and disk are fixed.
func (s *Sandbox) Run(ctx context.Context, j job.Job) (job.Result, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.closed {
		return job.ErrorResult(j, errClosed), errClosed
	}
	return s.inner.Step(ctx, j, s.options)
}

// Commit makes an image of the sandbox's files.
func (s *Sandbox) Commit(ctx context.Context, name string) (digest string, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.closed {
		return "", errClosed
	}
	return s.inner.Commit(ctx, name)
}

// Close kills everything in the sandbox and removes it.
func (s *Sandbox) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed = true
	return s.inner.Close()
}
