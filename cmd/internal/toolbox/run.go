package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

type codeArguments struct {
	Code      string  `json:"code" jsonschema:"The source code to run."`
	Language  string  `json:"language,omitempty" jsonschema:"python (the default), javascript, typescript, bash, r, go, java, c, cpp or rust."`
	SessionID string  `json:"session_id,omitempty" jsonschema:"A session to run in, from create_sandbox_session."`
	Timeout   float64 `json:"timeout,omitempty" jsonschema:"Seconds after which to stop it. The default, and the most, is the operator's limit."`
}

type commandArguments struct {
	Command   string  `json:"command" jsonschema:"A command line for bash, or for sh where there is no bash."`
	Stdin     string  `json:"stdin,omitempty" jsonschema:"The command's standard input."`
	SessionID string  `json:"session_id,omitempty" jsonschema:"A session to run in, from create_sandbox_session."`
	Timeout   float64 `json:"timeout,omitempty" jsonschema:"Seconds after which to stop it. The default, and the most, is the operator's limit."`
}

// shellChooser runs its first argument in bash, which is what models write, unless the image lacks it.
const shellChooser = `command -v bash >/dev/null && exec bash -c "$1"; exec sh -c "$1"`

func inShell(command string) []string { return []string{"sh", "-c", shellChooser, "sh", command} }

func (b *Box) executeCode(ctx context.Context, arguments codeArguments) (Reply, error) {
	language, err := b.language(cmp.Or(arguments.Language, "python"))
	if err != nil {
		return Reply{}, err
	}
	if strings.TrimSpace(arguments.Code) == "" {
		return Reply{}, job.Invalid("bad_field", "code is empty: give the source code to run")
	}
	j := b.job(arguments.SessionID)
	j.Language, j.Code, j.Cell = language.Name, arguments.Code, new(language.HasCells())
	j.AllowedImports = b.config.Job.AllowedImports
	return b.run(ctx, j, arguments.Timeout)
}

func (b *Box) runCommand(ctx context.Context, arguments commandArguments) (Reply, error) {
	j := b.job(arguments.SessionID)
	j.Command, j.Stdin = inShell(arguments.Command), arguments.Stdin
	return b.run(ctx, j, arguments.Timeout)
}

func (b *Box) listChanges(ctx context.Context, arguments sessionArguments) (Reply, error) {
	s, err := b.session(arguments.SessionID)
	if err != nil {
		return Reply{}, err
	}
	result, err := s.Changes(ctx, b.config.Job.Collect)
	if err != nil {
		return Reply{}, err
	}
	result = b.shorten(result)
	return Reply{Text: cmp.Or(describe(result), "No file has changed."), Structured: result, Stored: stored(result)}, nil
}

// job returns the operator's Job or, for a step, what the session does not already have of it.
func (b *Box) job(sessionID string) job.Job {
	j := b.config.Job
	if sessionID == "" {
		return j
	}
	return job.Job{SessionID: sessionID, MergeStderr: j.MergeStderr, Collect: j.Collect}
}

// run takes the seconds that the model allows, which count only below the operator's limit. Zero is that limit.
func (b *Box) run(ctx context.Context, j job.Job, seconds float64) (Reply, error) {
	longest := b.config.Job.WithDefaults().Limits.Timeout
	remedy := fmt.Sprintf("the operator allows a call %v at most (--timeout)", longest)
	if j.Command != nil {
		remedy += "; start_process is for longer work"
	}
	switch {
	case seconds < 0:
		return Reply{}, job.Invalid("bad_field", "timeout is %v: give a number of seconds above 0, or leave it out", seconds)
	case seconds > 0 && seconds < time.Duration(longest).Seconds():
		j.Limits.Timeout, remedy = job.Duration(max(seconds, 0.001)*float64(time.Second)), "give a longer timeout, or leave it out"
	}
	order := &transcript{}
	result, err := b.dispatch(ctx, j, order)
	if err != nil {
		result = job.ErrorResult(j, reword(err))
	}
	if result.Status == job.Timeout {
		result.Message = strings.Replace(result.Message, "raise limits.timeout (--timeout)", remedy, 1)
	}
	return b.reply(ctx, result, order), nil
}

func (b *Box) dispatch(ctx context.Context, j job.Job, order *transcript) (job.Result, error) {
	options := b.config.Options
	if j.Code != "" {
		options.Stdout, options.Stderr, options.Display = &order.stdout, &order.stderr, order.display
	}
	if j.SessionID != "" {
		s, err := b.session(j.SessionID)
		if err != nil {
			return job.Result{}, err
		}
		return s.RunWith(ctx, j, session.Streams{Stdout: options.Stdout, Stderr: options.Stderr, Display: options.Display})
	}
	select {
	case b.running <- struct{}{}:
		defer func() { <-b.running }()
		return sandbox.Run(ctx, j, options)
	case <-ctx.Done():
		return job.Result{}, ctx.Err()
	}
}

func (b *Box) language(name string) (*languages.Language, error) {
	home, err := host.Home(b.config.Options.Home)
	if err != nil {
		return nil, err
	}
	table, err := languages.Load(home)
	if err != nil {
		return nil, err
	}
	return table.Find(name)
}
