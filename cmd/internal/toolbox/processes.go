package toolbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

// stopGrace is the time between TERM and KILL.
const stopGrace = 5 * time.Second

type startArguments struct {
	SessionID string `json:"session_id" jsonschema:"What create_sandbox_session returned."`
	Command   string `json:"command" jsonschema:"A command line for bash, or for sh where there is no bash. It needs no & and no nohup."`
}

type processArguments struct {
	SessionID string `json:"session_id" jsonschema:"What create_sandbox_session returned."`
	ProcessID string `json:"process_id" jsonschema:"What start_process returned."`
}

type processStarted struct {
	ProcessID string `json:"process_id"`
}

// process is one that the model started.
type process struct {
	session     *session.Session
	id, command string

	mutex sync.Mutex
	// offset is how much of its output was read.
	offset int64
	// heldOut and heldErr are the start of a character whose end was not yet printed.
	heldOut, heldErr string
}

func (b *Box) startProcess(ctx context.Context, arguments startArguments) (Reply, error) {
	s, err := b.session(arguments.SessionID)
	if err != nil {
		return Reply{}, err
	}
	j := b.job(arguments.SessionID)
	j.Command, j.Background, j.KeepStdin = inShell(arguments.Command), true, true
	j.Limits.Timeout = b.config.Job.Limits.Timeout // A process does not inherit its session's.
	result, err := s.Run(ctx, j)
	switch {
	case joberror.Reason(err) == "too_many_processes":
		return Reply{}, fmt.Errorf("%s: end one with stop_process. %s", withoutRemedy(err), b.listRunning(ctx, s))
	case err != nil:
		return Reply{}, err
	case !result.Running:
		return Reply{}, errors.New("the process did not start: " + describe(b.shorten(result)))
	case ctx.Err() != nil: // The model never learns the id, so it could not stop the process.
		_, err := s.Signal(context.WithoutCancel(ctx), result.ProcessID, syscall.SIGKILL)
		return Reply{}, errors.Join(ctx.Err(), err)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if started := b.processes[s.ID()]; started != nil { // The session may have been destroyed meanwhile.
		started[result.ProcessID] = &process{session: s, id: result.ProcessID, command: fmt.Sprintf("%.60q", arguments.Command)}
	}
	return Reply{Text: "process_id: " + result.ProcessID, Structured: processStarted{result.ProcessID}}, nil
}

func (b *Box) stopProcess(ctx context.Context, arguments processArguments) (Reply, error) {
	p, err := b.process(ctx, arguments)
	if err != nil {
		return Reply{}, err
	}
	killed, err := p.stop(ctx)
	if err != nil {
		return Reply{}, err
	}
	if err := p.awaitEnd(ctx, stopGrace); err != nil {
		return Reply{}, err
	}
	var warnings []string
	if killed {
		warnings = []string{fmt.Sprintf("it had not all ended %v after TERM, so it got KILL", stopGrace)}
	}
	state, err := b.takeOutput(ctx, p, warnings)
	return Reply{Text: state.describe(), Structured: state, Failed: state.Running}, err
}

// stop gives the whole tree its grace, since a shell dies of TERM sooner than the server that it started.
func (p *process) stop(ctx context.Context) (killed bool, err error) {
	signal := func(signal syscall.Signal) (int, error) {
		return p.session.Signal(context.WithoutCancel(ctx), p.id, signal)
	}
	left, err := signal(syscall.SIGTERM)
	for deadline := time.Now().Add(stopGrace); err == nil && left > 0; {
		if time.Now().After(deadline) || pause(ctx) != nil {
			left, err = signal(syscall.SIGKILL)
			return left > 0, err
		}
		left, err = signal(syscall.SIGCONT) // It counts them, and lets a suspended one act on TERM.
	}
	return false, err
}

// process finds only what this Box started: one that the operator started in the session may be root's, and take input.
func (b *Box) process(ctx context.Context, arguments processArguments) (*process, error) {
	s, err := b.session(arguments.SessionID)
	if err != nil {
		return nil, err
	}
	if p := b.started(s, arguments.ProcessID); p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("the session has no process %.40q from start_process. %s", arguments.ProcessID, b.listRunning(ctx, s))
}

func (b *Box) started(s *session.Session, id string) *process {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.processes[s.ID()][id]
}

func (b *Box) listRunning(ctx context.Context, s *session.Session) string {
	all, err := s.Processes(ctx)
	if err != nil {
		return reword(err).Error()
	}
	var running []string
	for _, each := range all {
		if p := b.started(s, each.ID); p != nil && each.Running {
			running = append(running, p.id+" "+p.command)
		}
	}
	if running == nil {
		return "None is running."
	}
	return "These are running: " + strings.Join(running, ", ")
}

// processLimits is for the description of start_process.
func (b *Box) processLimits() string {
	const memory = "It shares the session's memory with the other calls, and "
	if limit := b.config.Job.Limits.Timeout; limit != 0 && limit != job.Forever {
		return fmt.Sprintf(memory+"is ended after %v.", limit)
	}
	return memory + "has no time limit unless the operator's policy sets one."
}
