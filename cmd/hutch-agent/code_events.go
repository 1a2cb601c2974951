package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

// event is a line of Claude Code's stream-json output, as far as it is used here.
type event struct {
	Type, Subtype string
	// An "assistant" event has the model's text and calls, and a "user" event their results.
	Message struct{ Content []contentBlock }
	// A "system" event of the subtype "api_retry" has these.
	Attempt     int
	MaxRetries  int `json:"max_retries"`
	ErrorStatus int `json:"error_status"`
	Error       string
	// One of the subtype "background_tasks_changed" lists all that still run.
	Tasks []struct{ Description string }
	// A "result" has these.
	Result  string
	IsError bool `json:"is_error"`
	Errors  []string
}

type contentBlock struct {
	Type, Text, Name string
	Input            json.RawMessage
	IsError          bool `json:"is_error"`
	// Content is a tool's output: a string, or more blocks.
	Content json.RawMessage
}

// eventReader takes Claude Code's stdout as it comes. A Result would not do: a long turn's output is cut there.
type eventReader struct {
	onEvent func(event)
	line    []byte
	// result is the last event of that type, and stray the last line that was no event.
	result *event
	stray  string
}

func (r *eventReader) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		// A longer line is a tool's input or output. Cut, it is no JSON, and is only missed in the progress.
		r.line = append(r.line, part[:min(len(part), largestText-len(r.line))]...)
		if bytes.HasSuffix(part, []byte("\n")) {
			r.endLine()
		}
	}
	return len(data), nil
}

func (r *eventReader) endLine() {
	line := bytes.TrimSpace(r.line)
	r.line = r.line[:0]
	var e event
	_ = json.Unmarshal(line, &e) // A field of another shape, in an event of another type, leaves the rest readable.
	switch {
	case e.Type == "result":
		r.result = &e
		fallthrough
	case e.Type != "":
		r.onEvent(e)
	case len(line) > 0 && !bytes.HasPrefix(line, []byte(`{"`)):
		r.stray = string(line)
	}
}

// response returns what Claude Code answered in a step that has ended, and what went wrong. There can be both.
func (r *eventReader) response(step job.Result, key secret) (string, error) {
	r.endLine()
	step.Stdout = r.stray // Events would explain nothing.
	switch printed := r.result; {
	case printed == nil && step.Success:
		return "", failure("agent_error", "Claude Code printed no result, but: %.500s", key.hide(step.Stdout+step.Stderr))
	case printed == nil:
		return "", stepFailure(step)
	case printed.Subtype == "error_max_turns":
		return "", failure("step_limit", "Claude Code had not finished at its limit: raise --max-turns")
	case printed.IsError:
		return "", failure("agent_error", "Claude Code failed: %s", cmp.Or(printed.Result, strings.Join(printed.Errors, "; "), printed.Subtype))
	case step.ExitCode != 0: // After a result, it waits for what it runs in the background.
		return printed.Result, stepFailure(step)
	default:
		return printed.Result, nil
	}
}
