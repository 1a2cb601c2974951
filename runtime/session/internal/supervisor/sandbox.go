package supervisor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/hutch/hutch/runtime/internal/engine"
	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// options are the request's settings, and the creator's where the request has none.
func (s *supervisor) options(request wire.Request) job.Options {
	options, kept := request.Rules, s.life.current().Rules
	options.Home, options.Out, options.Patch = s.folder.Home, request.Out, request.Patch
	options.Policy, options.AuditLog, options.Clamd = cmp.Or(options.Policy, kept.Policy), cmp.Or(options.AuditLog, kept.AuditLog), cmp.Or(options.Clamd, kept.Clamd)
	if options.AllowMissing = slices.Concat(options.AllowMissing, kept.AllowMissing); !options.RestrictPaths {
		options.AllowPaths, options.RestrictPaths = kept.AllowPaths, kept.RestrictPaths
	}
	return options
}

func (s *supervisor) storage() engine.Storage {
	return engine.Storage{Dir: s.folder.Path("files"), Logs: s.output}
}

func (s *supervisor) create(c *client, request wire.Request) (reply wire.Reply, err error) {
	if !s.life.current().CreatedAt.IsZero() {
		return reply, errors.New("the session exists already")
	}
	options, storage := s.options(request), s.storage()
	if err := os.Mkdir(storage.Dir, 0o700); err != nil {
		return reply, err
	}
	j := request.Job
	// A source is opened again at each restart, by when a job may have put a link in its way.
	j.SessionID, j.Mounts = s.folder.ID, policy.ResolveMounts(j.Mounts)
	sandbox, result, err := engine.Start(c.ctx, j, options, storage)
	if s.sandbox = sandbox; sandbox == nil {
		return wire.Reply{Result: &result}, err
	}
	if err := c.ctx.Err(); err != nil {
		return reply, err // Nobody would learn the id.
	}
	now := time.Now().UTC().Truncate(time.Millisecond)
	s.life.mutex.Lock()
	defer s.life.mutex.Unlock()
	err = s.life.save(store.Record{
		CreatedAt: now, ExpiresAt: after(now, request.TTL), Idle: request.Idle, Job: sandbox.Defaults(), ImageDigest: result.Isolation.ImageDigest, Rules: request.Rules,
		PID: os.Getpid(), Protocol: wire.Version,
	})
	if err != nil {
		return reply, err
	}
	return wire.Reply{Result: &result}, nil
}

// running returns the sandbox, which it starts again on the session's files if there is none. The caller has the turn.
func (s *supervisor) running(ctx context.Context) (*engine.Session, error) {
	if s.sandbox != nil {
		select {
		case <-s.sandbox.Gone():
		default:
			if !s.sandbox.Recoverable() {
				return s.sandbox, nil
			}
		}
		_ = s.sandbox.Close() // What it cannot clear, Start sweeps up or reports.
		s.sandbox, s.stateLost = nil, true
	}
	record, storage := s.life.current(), s.storage()
	storage.Resume, storage.ImageDigest = true, record.ImageDigest
	// The session was admitted when it was made, and each request brings its own check.
	options := job.Options{Home: s.folder.Home, AllowMissing: record.Rules.AllowMissing}
	sandbox, result, err := engine.Start(ctx, record.Job, options, storage)
	if sandbox == nil {
		return nil, cmp.Or(err, ctx.Err(), errors.New(result.Message))
	}
	s.sandbox, s.warnings = sandbox, append(s.warnings, result.Warnings...)
	return sandbox, nil
}

func (s *supervisor) step(c *client, request wire.Request) (wire.Reply, error) {
	j, options := request.Job, s.options(request)
	j.SessionID = s.folder.ID
	sandbox, err := s.running(c.ctx)
	if err != nil {
		return wire.Reply{}, err
	}
	if request.Streams.Stdin {
		options.Stdin = &inputStream{client: c}
	}
	if request.Streams.Stdout {
		options.Stdout = outputStream{c, wire.KindStdout}
	}
	if request.Streams.Stderr {
		options.Stderr = outputStream{c, wire.KindStderr}
	}
	result, err := sandbox.Step(c.ctx, j, options)
	if c.droppedOutput() {
		result.Truncated = true
		result.Warnings = append(result.Warnings, "the end of the output was not passed on, since its reader had stalled when the step was stopped")
	}
	if result.Status == job.Cancelled && s.life.Err() != nil {
		ended := s.life.whyEnded()
		result.Reason, result.Message, result.StateLost = ended.Reason, ended.Message, true
	}
	// A loss is told until a step that ran has reached a client.
	result.StateLost = result.StateLost || s.stateLost
	result.Warnings = append(result.Warnings, s.warnings...)
	untold := result.Status == job.InvalidJob || c.dead()
	if s.stateLost = result.StateLost && untold; !untold {
		s.warnings = nil
	}
	return wire.Reply{Result: &result}, err
}

func (s *supervisor) changes(c *client, request wire.Request) (wire.Reply, error) {
	sandbox, err := s.running(c.ctx)
	if err != nil {
		return wire.Reply{}, err
	}
	result, err := sandbox.Changes(c.ctx, request.Job.Collect, s.options(request))
	result.StateLost, result.Warnings = s.stateLost, append(result.Warnings, s.warnings...)
	return wire.Reply{Result: &result}, err
}

func (s *supervisor) commit(c *client, request wire.Request) (reply wire.Reply, err error) {
	sandbox, err := s.running(c.ctx)
	if err != nil {
		return reply, err
	}
	reply.Digest, err = sandbox.Commit(c.ctx, request.Target)
	return reply, err
}
