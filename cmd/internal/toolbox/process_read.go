package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/session"
)

const (
	// longestWait and inputPatience together stay below the minute after which many clients give up a call.
	longestWait   = 50 * time.Second
	inputPatience = 5 * time.Second
	usualWait     = 5 * time.Second
	pollInterval  = 100 * time.Millisecond
)

type readProcessArguments struct {
	SessionID  string   `json:"session_id" jsonschema:"What create_sandbox_session returned."`
	ProcessID  string   `json:"process_id" jsonschema:"What start_process returned."`
	Input      string   `json:"input,omitempty" jsonschema:"Text to write to its standard input first. An answer to a prompt must end with a newline."`
	CloseInput bool     `json:"close_input,omitempty" jsonschema:"End its standard input, after any input."`
	Wait       *float64 `json:"wait,omitempty" jsonschema:"The most seconds to wait for new output or the end: from 0 to 50. The default is 5."`
	UntilEnd   bool     `json:"until_end,omitempty" jsonschema:"Let only the end cut the wait short, not output. Use it for a build or a test run."`
}

func (b *Box) readProcess(ctx context.Context, arguments readProcessArguments) (Reply, error) {
	p, err := b.process(ctx, processArguments{arguments.SessionID, arguments.ProcessID})
	if err != nil {
		return Reply{}, err
	}
	seconds := *cmp.Or(arguments.Wait, new(usualWait.Seconds()))
	wait := time.Duration(min(max(seconds, 0), longestWait.Seconds()) * float64(time.Second))
	seen := p.position()
	var refused []string
	if arguments.Input != "" || arguments.CloseInput {
		// What it printed before is no answer to the input.
		if seen, _, err = p.session.Output(ctx, p.id, seen, session.Streams{}); err != nil {
			return Reply{}, err
		}
		if refused, err = p.send(ctx, arguments.Input, arguments.CloseInput); err != nil {
			return Reply{}, err
		}
	}
	switch {
	case refused != nil:
	case arguments.UntilEnd:
		err = p.awaitEnd(ctx, wait)
	default:
		err = p.awaitOutput(ctx, seen, wait)
	}
	if err != nil {
		return Reply{}, err
	}
	state, err := b.takeOutput(ctx, p, refused)
	return Reply{Text: state.describe(), Structured: state, Failed: refused != nil || state.endedBadly()}, err
}

// send returns a refusal as a warning, since the output may well say why.
func (p *process) send(ctx context.Context, input string, thenClose bool) (refused []string, err error) {
	if input != "" {
		patient, cancel := context.WithTimeout(ctx, inputPatience)
		defer cancel()
		switch err := p.session.Send(patient, p.id, strings.NewReader(input)); {
		case joberror.Reason(err) == "stdin_closed":
			return []string{"the input was not passed on, since the process has ended or its input is closed: start_process starts another"}, nil
		case err != nil && ctx.Err() == nil && patient.Err() != nil:
			return []string{fmt.Sprintf("the process took only a part of the input in %v, and the rest is dropped", inputPatience)}, nil
		case err != nil:
			return nil, err
		}
	}
	if thenClose {
		err = p.session.CloseStdin(ctx, p.id)
	}
	return nil, err
}

// awaitOutput returns once the process has printed past an offset, or has ended, or the time is up.
func (p *process) awaitOutput(ctx context.Context, seen int64, wait time.Duration) error {
	for deadline := time.Now().Add(wait); time.Now().Before(deadline); {
		next, info, err := p.session.Output(ctx, p.id, seen, session.Streams{})
		if err != nil || !info.Running {
			return err
		}
		// After output too: the rest of it, or the end, tends to follow at once.
		if err := pause(ctx); err != nil || next > seen {
			return err
		}
	}
	return nil
}

// awaitEnd returns once the process has ended, or the time is up.
func (p *process) awaitEnd(ctx context.Context, wait time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if _, err := p.session.Wait(waiting, p.id); waiting.Err() == nil {
		return err
	}
	return ctx.Err()
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(pollInterval):
	case <-ctx.Done():
	}
	return ctx.Err()
}
