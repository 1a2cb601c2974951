package supervisor

import (
	"context"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/engine"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/background"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// Why a session's processes were ended, while the session goes on.
var (
	errRolledBack = &job.Error{Reason: "rolled_back", Message: "the process was ended by a rollback"}
	errRestarted  = &job.Error{Reason: "sandbox_restarted", Message: "the process was ended, since its sandbox had to be started again"}
)

// start replies once the program runs or, for a client that stays attached, once it has ended.
func (s *supervisor) start(c *client, request wire.Request) (wire.Reply, error) {
	p, outcomes, err := s.startProcess(c, request, nil)
	if err != nil {
		return wire.Reply{}, err
	}
	first := <-outcomes
	if first.Error != nil || !request.Attached || !first.Result.Running {
		return withError(first)
	}
	_, _ = attach(c, p, request) // A client that leaves has ended the process, whose Result then says so.
	return withError(<-outcomes)
}

// withError returns a reply as a handler does.
func withError(reply wire.Reply) (wire.Reply, error) {
	if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, nil
}

// startProcess gives the Result of the start, and that of the end, which comes alone if the program never ran. The
// spawner may be nil.
func (s *supervisor) startProcess(c *client, request wire.Request, by *spawner) (*background.Process, <-chan wire.Reply, error) {
	j, options := request.Job, s.options(request)
	j.SessionID = s.folder.ID
	box, err := s.acquire(c.ctx)
	if err != nil {
		return nil, nil, err
	}
	p, err := s.processes.Add(j)
	if err != nil {
		box.users.Done()
		return nil, nil, err
	}
	if p.Connect(&options, s.output); by != nil {
		by.connect(&options)
	}
	ctx, cancel := context.WithCancel(box.ctx)
	detach := context.AfterFunc(c.ctx, cancel)
	outcomes := make(chan wire.Reply, 2)
	s.life.countUsers(1)
	go func() {
		defer box.users.Done()
		defer s.life.countUsers(-1)
		defer cancel()
		result, err := box.RunProcess(ctx, p.Info().ID, j, options, func(result job.Result, pid int, signal engine.Signaller) {
			if p.Started(signal); !request.Attached {
				detach()
			}
			if by != nil {
				by.started(p.Info(), pid)
			}
			outcomes <- wire.Reply{Result: &result}
		})
		if result.Status == job.Cancelled && box.ctx.Err() != nil {
			cause, own := errors.AsType[*job.Error](context.Cause(box.ctx))
			if !own {
				cause = s.life.whyEnded()
			}
			result.Reason, result.Message = cause.Reason, cause.Message
		}
		s.spawned.Delete(p.Info().ID)
		p.End(result)
		outcomes <- wire.Reply{Result: &result, Error: wire.Failure(err).Error}
	}()
	return p, outcomes, nil
}

// withProcess makes a handler of one that needs the process that a request names.
func (s *supervisor) withProcess(handle func(*client, *background.Process, wire.Request) (wire.Reply, error)) handler {
	return func(c *client, request wire.Request) (wire.Reply, error) {
		p, err := s.processes.Find(request.Target)
		if err != nil {
			return wire.Reply{}, err
		}
		return handle(c, p, request)
	}
}

func (s *supervisor) listProcesses(*client, wire.Request) (wire.Reply, error) {
	return wire.Reply{Processes: s.processes.List()}, nil
}

func attach(c *client, p *background.Process, request wire.Request) (wire.Reply, error) {
	if request.Streams.Stdin && p.Info().KeepStdin {
		go func() {
			// Only a process that ends with its client has no other to wait for.
			if p.Feed(c.ctx, &inputStream{client: c}) == nil && request.Attached {
				p.CloseStdin()
			}
		}()
	}
	go func() {
		for {
			select {
			case size := <-c.sizes:
				p.Resize(c.ctx, size)
			case <-c.ctx.Done():
				return
			}
		}
	}()
	if _, err := p.Follow(c.ctx, request.Offset, true, readerFor(c)); err != nil {
		return wire.Reply{}, err
	}
	return wait(c, p, request)
}

// output passes on what there is so far.
func output(c *client, p *background.Process, request wire.Request) (reply wire.Reply, err error) {
	reply.Processes = []job.Process{p.Info()} // If it has ended by now, the output is all there.
	reply.Size, err = p.Follow(c.ctx, request.Offset, false, readerFor(c))
	return reply, err
}

func readerFor(c *client) background.Reader {
	kinds := map[background.Stream]wire.Kind{background.Stdout: wire.KindStdout, background.Stderr: wire.KindStderr}
	return background.Reader{
		Output: func(stream background.Stream, data []byte) error { return c.post(kinds[stream], data) },
		Skipped: func(bytes int64) error {
			return c.post(wire.KindSkipped, binary.BigEndian.AppendUint64(nil, uint64(bytes)))
		},
	}
}

func wait(c *client, p *background.Process, _ wire.Request) (wire.Reply, error) {
	result, err := p.Wait(c.ctx)
	if err != nil {
		return wire.Reply{}, err
	}
	return wire.Reply{Result: &result}, nil
}

func sendSignal(_ *client, p *background.Process, request wire.Request) (wire.Reply, error) {
	count, err := p.Signal(unix.Signal(request.Number))
	return wire.Reply{Size: int64(count)}, err
}

func sendInput(c *client, p *background.Process, _ wire.Request) (wire.Reply, error) {
	return wire.Reply{}, p.Feed(c.ctx, &inputStream{client: c})
}

func closeInput(_ *client, p *background.Process, _ wire.Request) (wire.Reply, error) {
	p.CloseStdin()
	return wire.Reply{}, nil
}

func resize(c *client, p *background.Process, request wire.Request) (wire.Reply, error) {
	if !p.Info().TTY {
		return wire.Reply{}, job.Invalid("conflict", "process %s has no terminal: start it with tty (--tty)", request.Target)
	}
	p.Resize(c.ctx, request.Job.TTY)
	return wire.Reply{}, nil
}
