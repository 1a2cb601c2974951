package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/supervisor"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

const (
	defaultIdle  = job.Duration(time.Hour)
	defaultDisk  = job.Size(2 << 30)
	defaultImage = "polyglot"
)

// Create starts a session with the Job's settings and inputs, and runs its setup. The Job has no code or command.
// The session removes itself ttl after that: 0 stands for after an hour without use, and [job.Forever] for never.
//
// The Session is nil unless the Result is OK. A setup that fails is a Result, not an error.
func Create(ctx context.Context, j job.Job, ttl time.Duration, options sandbox.Options) (*Session, job.Result, error) {
	return CreateLabelled(ctx, j, ttl, nil, options)
}

// CreateLabelled is [Create] for a session that has labels from its start. See [Session.SetLabels].
func CreateLabelled(ctx context.Context, j job.Job, ttl time.Duration, labels map[string]string, options sandbox.Options) (*Session, job.Result, error) {
	return create(ctx, j, ttl, wire.Request{Labels: labels}, options)
}

// CreateForCaller is [Create] and [Session.EndWithCaller] in one, so that no kill can come between the two.
func CreateForCaller(ctx context.Context, j job.Job, ttl time.Duration, options sandbox.Options) (*Session, job.Result, error) {
	return create(ctx, j, ttl, wire.Request{EndsWithLauncher: true}, options)
}

func create(ctx context.Context, j job.Job, ttl time.Duration, more wire.Request, options sandbox.Options) (*Session, job.Result, error) {
	request, err := describe(j, job.Duration(ttl), options)
	request.Labels, request.EndsWithLauncher = more.Labels, more.EndsWithLauncher
	var s *Session
	var launcher io.Closer
	if err == nil {
		s, launcher, err = launch(options, j.Secrets)
	}
	if err != nil {
		result, err := refuse(j, options, err)
		return nil, result, err
	}
	if request.EndsWithLauncher {
		s.untie = func() { _ = launcher.Close() }
	} else {
		defer launcher.Close()
	}
	reply, err := s.call(ctx, request, Streams{})
	if err == nil && request.EndsWithLauncher && reply.Result != nil && reply.Result.Status == job.OK {
		if err = s.EndWithCaller(ctx); err != nil { // A later supervisor has no launcher.
			reply.Result = nil
		}
	}
	result, err := s.resultOf(j, reply, err)
	if result.Status == job.OK {
		return s, result, nil
	}
	_ = s.Remove(context.WithoutCancel(ctx)) // What stays has no record, so the next sweep takes it.
	_ = s.Close()
	result.SessionID = ""
	return nil, result, err
}

// UseSupervisor has the supervisors of new and restarted sessions run that hutch program, so that they are spared the
// memory and the initialisers of a large caller. Call it before anything else of this package.
func UseSupervisor(program string) { supervisor.Program = program }

func describe(j job.Job, ttl job.Duration, options sandbox.Options) (wire.Request, error) {
	if j.Code != "" || j.Command != nil || j.Args != nil || j.Cases != nil || j.TestCode != "" || j.Stdin != "" || j.StdinBase64 != nil || j.SessionID != "" {
		return wire.Request{}, job.Invalid("conflict", "a new session takes no code, command, args, stdin, cases, test_code or session_id: use setup, or send a step once it is there")
	}
	rules, err := policy.Load(options.Policy)
	if err != nil {
		return wire.Request{}, err
	}
	var ceilings policy.Policy
	if rules != nil {
		ceilings = *rules
	}
	var idle job.Duration
	if ttl == 0 {
		ttl, idle = cmp.Or(ceilings.TTL, job.Forever), defaultIdle
	}
	j.Limits.Disk = cmp.Or(j.Limits.Disk, min(defaultDisk, cmp.Or(ceilings.Limits.Disk, defaultDisk)))
	if j.Language == "" {
		j.Image = cmp.Or(j.Image, defaultImage)
	}
	return wire.Request{Op: wire.Create, Job: j, TTL: ttl, Idle: idle}, cmp.Or(j.Validate(), checkTTL(ttl), rules.CheckTTL(ttl))
}

func checkTTL(ttl job.Duration) error {
	if ttl < job.Duration(time.Millisecond) {
		return job.Invalid("limit_too_small", "ttl: %v is too short a time: give one such as \"10m\"", ttl)
	}
	return nil
}

func launch(options sandbox.Options, secrets []job.Secret) (*Session, io.Closer, error) {
	_ = Sweep(options) // What cannot be cleared is no fault of the new session, and List reports it.
	home, err := host.Home(options.Home)
	if err != nil {
		return nil, nil, err
	}
	folder, lock, err := store.New(home)
	if err != nil {
		return nil, nil, err
	}
	defer lock.Close()
	s, err := open(folder.ID, options)
	if err != nil {
		return nil, nil, errors.Join(err, folder.Delete())
	}
	launcher, err := supervisor.Launch(folder, lock, secrets)
	if err != nil {
		return nil, nil, errors.Join(err, s.Close(), folder.Delete())
	}
	return s, launcher, nil
}
