// Package session keeps a sandbox alive between commands, with its files, processes and variables.
//
// [Create] starts one and [Connect] finds it again, from any process of the same user. Each session has a supervisor
// process of its own, which is the calling binary run again, so call [sandbox.Init] first in main. If a supervisor
// dies, the next call starts another on the session's files, and the next step says StateLost.
//
// An error that a caller can act on is a [job.Error], with a reason such as "session_expired" or "session_unknown".
package session

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/stdin"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// Session is a handle on a session. It is safe for concurrent use: steps wait their turn, and a context that ends
// cancels its own step only.
type Session struct {
	folder  store.Folder
	open    *os.File
	options sandbox.Options

	mutex sync.Mutex
	untie func()
}

// Connect returns a handle on a session. The options apply to what is done through it; where they name no policy,
// audit log, clamd or allowed paths, those that the session was created with apply.
func Connect(_ context.Context, id string, options sandbox.Options) (*Session, error) {
	s, err := open(id, options)
	if err != nil {
		return nil, err
	}
	if _, err := s.record(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func open(id string, options sandbox.Options) (*Session, error) {
	home, err := host.Home(options.Home)
	if err != nil {
		return nil, err
	}
	s := &Session{folder: store.Folder{Home: home, ID: id}, options: options}
	if s.open, err = s.folder.Open(); err != nil {
		return nil, err
	}
	return s, nil
}

// Run runs one step in the session that j.SessionID names.
func Run(ctx context.Context, j job.Job, options sandbox.Options) (job.Result, error) {
	s, err := open(j.SessionID, options)
	if err != nil {
		return refuse(j, options, err)
	}
	defer s.Close()
	return s.Run(ctx, j)
}

// ID returns what [Connect] takes.
func (s *Session) ID() string { return s.folder.ID }

// Run runs one step, once the earlier ones are done. With an error, the Result reports it.
//
// A Job with Background starts at once, as a process, and the Result comes when it runs. It has no use for the streams.
func (s *Session) Run(ctx context.Context, j job.Job) (job.Result, error) {
	o := s.options
	return s.RunWith(ctx, j, Streams{Stdin: o.Stdin, Stdout: o.Stdout, Stderr: o.Stderr, Display: o.Display, Resize: o.Resize})
}

// RunWith is [Session.Run] with streams of its own, in place of the handle's.
func (s *Session) RunWith(ctx context.Context, j job.Job, streams Streams) (job.Result, error) {
	return s.run(ctx, wire.Request{Op: wire.Step, Job: j}, streams)
}

func (s *Session) run(ctx context.Context, request wire.Request, streams Streams) (job.Result, error) {
	j := request.Job
	if j.SessionID != "" && j.SessionID != s.ID() {
		return refuse(j, s.options, job.Invalid("conflict", "session_id is %.40q, but the step is sent to session %s: leave it out", j.SessionID, s.ID()))
	}
	j.SessionID = s.ID()
	if err := j.Validate(); err != nil {
		return refuse(j, s.options, err)
	}
	ctx, input, release := stdin.Guard(ctx, streams.Stdin)
	defer release()
	request.Job, streams.Stdin = j, input
	reply, err := s.step(ctx, request, streams)
	if failure := stdin.Failure(ctx); failure != nil && reply.Result != nil && reply.Result.Status == job.Cancelled {
		refused := job.ErrorResult(j, failure)
		r := reply.Result
		r.Status, r.Reason, r.Message, r.ExitCode, err = refused.Status, refused.Reason, refused.Message, refused.ExitCode, failure
	}
	if reply.Result == nil {
		return refuse(j, s.options, err)
	}
	return s.resultOf(j, reply, err)
}

// step lets a supervisor that cannot pass displays on run the cell all the same. It has refused before it began.
func (s *Session) step(ctx context.Context, request wire.Request, streams Streams) (wire.Reply, error) {
	reply, err := s.call(ctx, request, streams)
	show := streams.Display
	if show == nil || reason(err) != wire.TooOldReason {
		return reply, err
	}
	streams.Display = nil
	if reply, err = s.call(ctx, request, streams); reply.Result != nil {
		for _, display := range reply.Result.Results {
			show(display)
		}
	}
	return reply, err
}

// Changes returns, in a Result's Files, all that has changed since the session's setup.
func (s *Session) Changes(ctx context.Context, collect job.Collect) (job.Result, error) {
	j := job.Job{Collect: collect}
	if err := j.Validate(); err != nil {
		return s.resultOf(j, wire.Reply{}, err)
	}
	reply, err := s.call(ctx, wire.Request{Op: wire.Changes, Job: j}, Streams{})
	return s.resultOf(j, reply, err)
}

// Commit makes an image of the session's files, and returns its digest.
func (s *Session) Commit(ctx context.Context, name string) (digest string, err error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Commit, Target: name}, Streams{})
	return reply.Digest, err
}

// Logs is the end of what a session's processes printed, and those that its steps left running.
type Logs struct {
	Output []byte
	// Dropped counts the bytes that were printed and are no longer kept.
	Dropped int64
}

// Logs does not wait for a step that is running.
func (s *Session) Logs(ctx context.Context) (Logs, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Logs}, Streams{})
	return Logs{Output: reply.Logs, Dropped: reply.Size}, err
}

// Close gives up the handle. The session lives on, unless [Session.EndWithCaller] was called.
func (s *Session) Close() error {
	s.mutex.Lock()
	untie := s.untie
	s.mutex.Unlock()
	if untie != nil {
		untie()
	}
	if err := s.open.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

func (s *Session) resultOf(j job.Job, reply wire.Reply, err error) (job.Result, error) {
	if reply.Result == nil {
		reply.Result = new(job.ErrorResult(j, err))
	}
	reply.Result.ID, reply.Result.SessionID = j.ID, s.ID()
	return *reply.Result, err
}

// refuse reports and records a Job that never reached a sandbox, or whose supervisor could not record it.
func refuse(j job.Job, options sandbox.Options, err error) (job.Result, error) {
	result := sandbox.Refuse(j, options, err)
	result.StateLost = result.Reason == wire.LostReason
	return result, err
}
