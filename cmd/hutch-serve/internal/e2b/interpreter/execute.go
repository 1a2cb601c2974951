package interpreter

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

// errorNames are those of the ends that are no exception of the language's.
var errorNames = map[job.Status]string{
	job.Failed: "ExitError", job.Signaled: "SignalError", job.Timeout: "TimeoutError", job.OutOfMemory: "OutOfMemoryError",
	job.Denied: "DeniedError", job.CompileError: "CompileError", job.Cancelled: "ExecutionAborted",
}

// execute answers with a line of JSON for each event. A client that leaves ends the context, and that interrupts the cell.
func (s service) execute(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	var body struct {
		Code      string            `json:"code"`
		ContextID string            `json:"context_id"`
		Language  string            `json:"language"`
		EnvVars   map[string]string `json:"env_vars"`
	}
	if err := fault.Decode(r, &body); err != nil {
		return err
	}
	ctx := r.Context()
	in, err := s.find(ctx, box, body.ContextID, body.Language)
	if err != nil {
		return err
	}
	j := job.Job{Code: cmp.Or(body.Code, "\n"), Env: box.Env(body.EnvVars)}
	if err := j.Validate(); err != nil {
		return err
	}
	out := newEvents(w)
	defer out.end()
	out.send(map[string]any{"type": "number_of_executions", "execution_count": box.Cells().Count(in.Name, in.Language)})
	run := box.Session.RunInContext
	if in.Language == "java" {
		run = javaRunner{box}.run
	}
	result, err := run(ctx, in.Name, j, session.Streams{Stdout: out.stream("stdout"), Stderr: out.stream("stderr"), Display: out.display})
	httpserver.Note(ctx, "result", string(result.Status))
	if joberror.MeansGone(result.Reason) {
		abort(ctx, box)
	} else if result.Reason == "context_unknown" {
		box.Cells().Forget(in.Name)
	} else if err != nil {
		fault.Note(ctx, fault.Of(err))
	}
	report(out, result)
	return nil
}

// abort drops the connection, which is how the SDKs learn that a sandbox was killed under a cell. They then ask
// whether it runs, so it first waits until it has gone.
func abort(ctx context.Context, box *sandboxes.Sandbox) {
	_, _ = box.Session.Processes(ctx)
	panic(http.ErrAbortHandler)
}

func report(out *events, result job.Result) {
	notices := result.Warnings
	if result.StateLost {
		notices = append(notices, "the interpreter had to start again, so its variables are lost")
	}
	if len(notices) > 0 {
		_, _ = out.stream("stderr").Write([]byte("hutch: " + strings.Join(notices, "\nhutch: ") + "\n"))
	}
	failure := result.Exception
	// A limit or a denial says more than the exception that it caused.
	if result.Status != job.OK && (failure == nil || result.Status != job.Failed) {
		failure = &job.Exception{Name: cmp.Or(errorNames[result.Status], "SandboxError"), Value: result.Message, Traceback: cmp.Or(failure, &job.Exception{}).Traceback}
	}
	if failure != nil {
		out.send(struct {
			Type string `json:"type"`
			*job.Exception
		}{"error", failure})
	}
	out.send(map[string]string{"type": "end_of_execution"})
}
