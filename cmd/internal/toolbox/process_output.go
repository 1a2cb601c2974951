package toolbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hutch/hutch/internal/textfile"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

// processState is no Result, which would show a process that still runs as a success.
type processState struct {
	ProcessID string `json:"process_id"`
	Running   bool   `json:"running"`
	// Stdout and Stderr are what is new. Skipped counts what came before them and was no longer kept.
	Stdout    string   `json:"stdout"`
	Stderr    string   `json:"stderr"`
	Truncated bool     `json:"truncated,omitempty"`
	Skipped   int64    `json:"skipped_bytes,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
	// These are set once it has ended.
	Status   job.Status   `json:"status,omitempty"`
	Reason   string       `json:"reason,omitempty"`
	Message  string       `json:"message,omitempty"`
	ExitCode *int         `json:"exit_code,omitempty"`
	Denied   []job.Denial `json:"denied,omitempty"`
}

func (p *process) position() int64 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.offset
}

// takeOutput returns what was printed since the last time. A call that fails or is cancelled leaves that for the next.
func (b *Box) takeOutput(ctx context.Context, p *process, warnings []string) (processState, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	stdout, stderr := bytes.NewBufferString(p.heldOut), bytes.NewBufferString(p.heldErr)
	var skipped int64
	next, info, err := p.session.Output(ctx, p.id, p.offset, session.Streams{Stdout: stdout, Stderr: stderr, Skipped: func(bytes int64) { skipped += bytes }})
	var end job.Result
	if err == nil && !info.Running {
		end, err = p.session.Wait(ctx, p.id)
	}
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return processState{}, err
	}
	r := job.Result{Message: end.Message, Denied: end.Denied, Warnings: slices.Concat(warnings, end.Warnings)}
	p.offset = next
	r.Stdout, p.heldOut = asText(stdout.Bytes(), info.Running)
	r.Stderr, p.heldErr = asText(stderr.Bytes(), info.Running)
	r = b.shorten(r)
	return processState{
		ProcessID: p.id, Running: info.Running, Stdout: r.Stdout, Stderr: r.Stderr, Truncated: r.Truncated, Skipped: skipped, Warnings: r.Warnings,
		Status: end.Status, Reason: end.Reason, Message: r.Message, ExitCode: info.ExitCode, Denied: r.Denied,
	}, nil
}

// asText returns valid text and, if more may follow, the unfinished character at its end.
func asText(printed []byte, more bool) (text, held string) {
	var partial []byte
	if more {
		printed, partial = textfile.CutPartialRune(printed)
	}
	return strings.ToValidUTF8(string(printed), string(utf8.RuneError)), string(partial)
}

func (s processState) endedBadly() bool { return !s.Running && s.Status != job.OK }

func (s processState) describe() string {
	var lines []string
	switch {
	case s.Running:
		lines = append(lines, "The process is running.")
	case s.endedBadly():
		lines = append(lines, fmt.Sprintf("The process has ended. %s: %s", s.Status, s.Message))
	default:
		lines = append(lines, "The process has ended with exit code 0.")
	}
	if s.Skipped > 0 {
		lines = append(lines, fmt.Sprintf("[%d bytes of output were no longer kept: read more often, or have the command write to a file]", s.Skipped))
	}
	if s.Stdout == "" && s.Stderr == "" {
		lines = append(lines, "There is no new output.")
	}
	rest := describe(job.Result{Status: job.OK, Stdout: s.Stdout, Stderr: s.Stderr, Denied: s.Denied, Warnings: s.Warnings})
	return strings.TrimSpace(strings.Join(lines, "\n") + "\n" + rest)
}
