package supervisor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/checkpoint"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/engine"
	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// A sandbox is the one that a session has now. A restart or a rollback puts another in its place.
type sandbox struct {
	*engine.Session
	// ctx ends its processes, with a cause that their Results give.
	ctx   context.Context
	end   context.CancelCauseFunc
	users sync.WaitGroup
}

func (s *supervisor) adopt(started *engine.Session) {
	s.sandbox = &sandbox{Session: started}
	s.sandbox.ctx, s.sandbox.end = context.WithCancelCause(s.life)
	_ = started.SetPaused(s.life.current().Paused)                            // Nothing runs in it yet that could fail to stop.
	context.AfterFunc(s.sandbox.ctx, func() { _ = started.SetPaused(false) }) // A step may be waiting for that.
}

// close waits for its users.
func (b *sandbox) close(cause error) error {
	b.end(cause)
	b.users.Wait()
	return b.Close()
}

func (b *sandbox) usable() bool {
	select {
	case <-b.Gone():
		return false
	default:
		return !b.Recoverable()
	}
}

// options are the request's settings, and the creator's where the request has none.
func (s *supervisor) options(request wire.Request) job.Options {
	options := wire.MergeRules(request.Rules, s.life.current().Rules)
	options.Home, options.Out, options.Patch = s.folder.Home, request.Out, request.Patch
	return options
}

// prepare does the part of a fork's creation that needs no layer.
func (s *supervisor) prepare(_ *client, request wire.Request) (wire.Reply, error) {
	dir := s.folder.Files(store.Record{})
	if err := os.Mkdir(dir, 0o700); err != nil {
		return wire.Reply{}, err
	}
	return wire.Reply{}, overlay.Scratch{Bytes: int64(request.Job.Limits.Disk), Dir: dir, Keep: true}.Format()
}

// create makes a new session, or a fork from the layer that its parent has shared with it.
func (s *supervisor) create(c *client, request wire.Request) (reply wire.Reply, err error) {
	if !s.life.current().CreatedAt.IsZero() {
		return reply, errors.New("the session exists already")
	}
	s.life.endsWithLauncher.Store(request.EndsWithLauncher)
	record := store.Record{Job: request.Job, ImageDigest: request.Digest, Idle: request.Idle, Labels: request.Labels, Rules: request.Rules, PID: os.Getpid()}
	record.Secrets = slices.Concat(request.Job.Secrets, request.Secrets)
	s.secrets.Put(record.Secrets...)
	storage := engine.Storage{Dir: s.folder.Files(record), Secrets: s.secrets, Logs: s.output}
	if record.Job.SessionID = s.folder.ID; request.Target != "" {
		record.ForkedFrom = request.Job.SessionID
		storage, err = s.restoreInto(c.ctx, &record, request.Target)
	} else {
		// A source is opened again at each restart, by when a job may have put a link in its way.
		record.Job.Mounts = policy.ResolveMounts(record.Job.Mounts)
		err = os.Mkdir(storage.Dir, 0o700)
	}
	if err != nil {
		return reply, err
	}
	started, result, err := engine.Start(c.ctx, record.Job, s.options(request), storage)
	if started == nil {
		return wire.Reply{Result: &result}, err
	}
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if s.adopt(started); c.ctx.Err() != nil {
		return reply, c.ctx.Err() // Nobody would learn the id.
	}
	record.CreatedAt, record.Job, record.ImageDigest = time.Now().UTC().Truncate(time.Millisecond), started.Defaults(), result.Isolation.ImageDigest
	record.ExpiresAt = after(record.CreatedAt, request.TTL)
	if err := s.life.update(func(r *store.Record) { *r = record }); err != nil {
		return reply, err
	}
	return wire.Reply{Result: &result}, nil
}

// storageOf starts a sandbox again on a Record's files.
func (s *supervisor) storageOf(record store.Record) (storage engine.Storage, err error) {
	storage = engine.Storage{Dir: s.folder.Files(record), Secrets: s.secrets, Logs: s.output, Resume: true, ImageDigest: record.ImageDigest}
	storage.Layers, err = s.folder.Layers().Roots(record.Mounted)
	return storage, err
}

// restoreInto has a Record's files, which must be new, become those of a layer once a sandbox has started on them.
func (s *supervisor) restoreInto(ctx context.Context, record *store.Record, layer string) (engine.Storage, error) {
	if record.Last = layer; checkpoint.Mountable() {
		record.Mounted = layer
	}
	layers := s.folder.Layers()
	storage, err := s.storageOf(*record)
	storage.Restore = func(root *overlay.Root) error {
		return errors.Join(layers.Restore(ctx, layer, root.Dir, root.Upper, storage.Dir), root.Sync(), durable.Sync(storage.Dir))
	}
	if err == nil {
		err = os.MkdirAll(storage.Dir, 0o700)
	}
	if err == nil {
		err = collect.ShareSetup(layers.Dir(layer), storage.Dir)
	}
	return storage, err
}

func (s *supervisor) startAgain(ctx context.Context, record store.Record, storage engine.Storage) (*engine.Session, error) {
	// The session was admitted when it was made, and each request brings its own check.
	options := job.Options{Home: s.folder.Home, AllowMissing: record.Rules.AllowMissing, UpstreamProxy: record.Rules.UpstreamProxy, CAFile: record.Rules.CAFile}
	started, result, err := engine.Start(ctx, record.Job, options, storage)
	if started == nil {
		return nil, cmp.Or(err, ctx.Err(), errors.New(result.Message))
	}
	s.untold.add(false, result.Warnings)
	return started, nil
}

// acquire returns the sandbox, which it starts again on the session's files if there is none. The caller is one of its
// users until it calls Done.
func (s *supervisor) acquire(ctx context.Context) (*sandbox, error) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if err := s.life.Err(); err != nil {
		return nil, err
	}
	if s.sandbox != nil && !s.sandbox.usable() {
		_ = s.sandbox.close(errRestarted) // What it cannot clear, Start sweeps up or reports.
		s.sandbox = nil
		s.untold.add(true, nil)
	}
	if s.sandbox == nil {
		record := s.life.current()
		storage, err := s.storageOf(record)
		if err != nil {
			return nil, err
		}
		started, err := s.startAgain(ctx, record, storage)
		if err != nil {
			return nil, err
		}
		s.adopt(started)
	}
	s.sandbox.users.Add(1)
	return s.sandbox, nil
}

// withSandbox makes a handler of one that needs the sandbox.
func (s *supervisor) withSandbox(handle func(*client, *sandbox, wire.Request) (wire.Reply, error)) handler {
	return func(c *client, request wire.Request) (wire.Reply, error) {
		box, err := s.acquire(c.ctx)
		if err != nil {
			return wire.Reply{}, err
		}
		defer box.users.Done()
		return handle(c, box, request)
	}
}
