package session

import (
	"cmp"
	"context"
	"io"
	"syscall"

	"github.com/hutch/hutch/runtime/internal/stdin"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// highestSignal is SIGRTMAX.
const highestSignal = 64

// Streams connect one call to a program. Any may be nil.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Display gets each value that a cell shows: after all that the cell printed before it, and before all that it prints
	// later. In a session that an older hutch started, it gets them all at the cell's end.
	Display func(job.Display)
	// Resize gives the new sizes of the program's terminal.
	Resize <-chan job.Terminal
	// Skipped is told how many bytes of a process's output were no longer kept when their turn came.
	Skipped func(bytes int64)
}

// RunBeside runs a Job to its end as a process, beside the steps. It ends with ctx or the caller, as a step does.
func (s *Session) RunBeside(ctx context.Context, j job.Job, streams Streams) (job.Result, error) {
	j.Background, j.KeepStdin = true, streams.Stdin != nil
	return s.run(ctx, wire.Request{Op: wire.Step, Job: j, Attached: true}, streams)
}

// Processes lists those that run and the last that ended, the oldest first. A Job with Background starts one.
func (s *Session) Processes(ctx context.Context) ([]job.Process, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Processes}, Streams{})
	return append([]job.Process{}, reply.Processes...), err
}

// Attach passes on a process's kept output and then the rest as it comes, and returns its Result. Neither the end of ctx
// nor that of Stdin ends the process or its input.
func (s *Session) Attach(ctx context.Context, process string, streams Streams) (job.Result, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Attach, Target: process}, streams)
	return s.processResult(process, reply, err)
}

// Output passes on what a process has printed from an offset until now. It returns the offset for the next call, and the
// process as it was before: if that is not Running, nothing follows.
func (s *Session) Output(ctx context.Context, process string, offset int64, streams Streams) (next int64, state job.Process, err error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Output, Target: process, Offset: offset}, streams)
	if err != nil {
		return offset, state, err
	}
	return reply.Size, reply.Processes[0], nil
}

// Wait returns a process's Result, also after it has ended.
func (s *Session) Wait(ctx context.Context, process string) (job.Result, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Wait, Target: process}, Streams{})
	return s.processResult(process, reply, err)
}

func (s *Session) processResult(process string, reply wire.Reply, err error) (job.Result, error) {
	var j job.Job
	if reply.Result != nil {
		j.ID = reply.Result.ID
	}
	result, err := s.resultOf(j, reply, err)
	result.ProcessID = process
	return result, err
}

// Signal signals a process and all that it has started, and returns how many that were.
func (s *Session) Signal(ctx context.Context, process string, signal syscall.Signal) (int, error) {
	if signal < 1 || signal > highestSignal {
		return 0, job.Invalid("bad_field", "%d is no signal: give one from 1 to %d", signal, highestSignal)
	}
	reply, err := s.call(ctx, wire.Request{Op: wire.Signal, Target: process, Number: int(signal)}, Streams{})
	return int(reply.Size), err
}

// Send passes input to a process that was started with KeepStdin. Its stdin stays open.
func (s *Session) Send(ctx context.Context, process string, input io.Reader) error {
	ctx, input, release := stdin.Guard(ctx, input)
	defer release()
	_, err := s.call(ctx, wire.Request{Op: wire.Send, Target: process}, Streams{Stdin: input})
	if failure := stdin.Failure(ctx); failure != nil {
		return failure
	}
	return err
}

// CloseStdin ends a process's input.
func (s *Session) CloseStdin(ctx context.Context, process string) error {
	_, err := s.call(ctx, wire.Request{Op: wire.CloseStdin, Target: process}, Streams{})
	return err
}

// Resize sets the size of a process's terminal.
func (s *Session) Resize(ctx context.Context, process string, size job.Terminal) error {
	request := wire.Request{Op: wire.Resize, Target: process, Job: job.Job{TTY: cmp.Or(size, job.DefaultTerminal())}}
	err := request.Job.Validate()
	if err == nil {
		_, err = s.call(ctx, request, Streams{})
	}
	return err
}

// Pause freezes every process, and stops their clocks. Steps are refused until [Session.Resume]; files stay within reach.
func (s *Session) Pause(ctx context.Context) error {
	_, err := s.call(ctx, wire.Request{Op: wire.Pause}, Streams{})
	return err
}

// Resume lets a paused session go on.
func (s *Session) Resume(ctx context.Context) error {
	_, err := s.call(ctx, wire.Request{Op: wire.Resume}, Streams{})
	return err
}
