package session

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// maxForks bounds the sessions that one call makes.
const maxForks = 64

// ForkOptions say what to fork. The zero value makes one fork of the files as they are.
type ForkOptions struct {
	// From names a checkpoint.
	From  string
	Count int
	// TTL is as for [Create], but 0 gives each fork as long a life as the session was given.
	TTL time.Duration
	// Labels are each fork's. It inherits none.
	Labels map[string]string
}

// Fork starts new sessions with this one's files, settings and secrets, and without its processes, variables and checkpoints.
// They see neither it nor each other, and outlive it. With an error there are none.
func (s *Session) Fork(ctx context.Context, options ForkOptions) (forks []*Session, err error) {
	count := cmp.Or(options.Count, 1)
	if count < 1 || count > maxForks {
		return nil, job.Invalid("bad_field", "one call makes from 1 to %d forks, not %d", maxForks, count)
	}
	record, err := s.record()
	if err != nil {
		return nil, err
	}
	request, err := s.describeFork(record, job.Duration(options.TTL))
	if err != nil {
		return nil, err
	}
	request.Labels = options.Labels
	var launched []*Session
	defer func() {
		for _, fork := range launched {
			if err != nil {
				_ = fork.Remove(context.WithoutCancel(ctx)) // What stays has no record, so the next sweep takes it.
				_ = fork.Close()
			}
		}
	}()
	share := wire.Request{Op: wire.Share, Target: options.From}
	for range count {
		fork, launcher, err := launch(s.options, record.Secrets)
		if err != nil {
			return nil, err
		}
		defer launcher.Close()
		launched, share.Sessions = append(launched, fork), append(share.Sessions, fork.ID())
	}
	all, starting := errgroup.WithContext(ctx)
	layer := sync.OnceValues(func() (wire.Reply, error) { return s.call(starting, share, Streams{}) })
	all.Go(func() error {
		_, err := layer()
		return err
	})
	for _, fork := range launched {
		all.Go(func() error { return fork.createAsFork(starting, request, layer) })
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	return launched, nil
}

// createAsFork makes the disk while it waits for the layer.
func (s *Session) createAsFork(ctx context.Context, request wire.Request, layer func() (wire.Reply, error)) error {
	_, err := s.call(ctx, wire.Request{Op: wire.Prepare, Job: job.Job{Limits: request.Job.Limits}}, Streams{})
	var shared wire.Reply
	if err == nil {
		shared, err = layer()
	}
	if err != nil {
		return err
	}
	request.Target, request.Secrets = shared.Name, shared.Secrets
	reply, err := s.call(ctx, request, Streams{})
	if err == nil && !reply.Result.Success {
		return cmp.Or(ctx.Err(), errors.New(reply.Result.Message))
	}
	return err
}

func (s *Session) describeFork(record store.Record, ttl job.Duration) (wire.Request, error) {
	request := wire.Request{Op: wire.Create, Job: record.Job, Digest: record.ImageDigest, Rules: record.Rules, TTL: ttl}
	rules, err := policy.Load(withOptions(request, s.options).Rules.Policy)
	if err != nil {
		return request, err
	}
	if ttl == 0 {
		if request.TTL, request.Idle = job.Forever, record.Idle; !record.ExpiresAt.IsZero() {
			request.TTL = job.Duration(record.ExpiresAt.Sub(record.CreatedAt))
		}
		if rules != nil && rules.TTL != 0 {
			request.TTL = min(request.TTL, rules.TTL)
		}
	}
	return request, cmp.Or(checkTTL(request.TTL), rules.CheckTTL(request.TTL))
}
