package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"os"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

// turn is one run of "code".
type turn struct {
	flags    *codeFlags
	key      secret
	api      *url.URL
	options  sandbox.Options
	prompt   string
	report   turnReport
	progress progress
}

func (t *turn) run(ctx context.Context, argument string) (err error) {
	if t.flags.sandboxID != "" {
		t.report.SandboxID = &t.flags.sandboxID
	}
	j, err := t.prepare(argument)
	if err != nil {
		return err
	}
	var s *session.Session
	if t.flags.sandboxID != "" {
		s, err = t.connectSandbox(ctx)
	} else {
		s, err = t.createSandbox(ctx, j)
		j = job.Job{Collect: j.Collect} // The session has the rest.
	}
	if err != nil {
		return err
	}
	defer s.Close()
	t.report.SandboxID = new(s.ID())
	if t.flags.sandboxID == "" && !t.flags.keep {
		err = s.EndWithCaller(ctx)
	}
	if err == nil {
		err = t.converse(ctx, s, j)
	}
	// A mistake on the command line must not cost the work of earlier turns.
	refused := t.flags.sandboxID != "" && outcomeOf(err, "").Status == job.InvalidJob
	if t.flags.keep || refused {
		return err
	}
	if removal := s.Remove(context.WithoutCancel(ctx)); removal != nil && !joberror.IsGone(removal) {
		return errors.Join(err, removal)
	}
	t.report.SandboxID = nil
	return err
}

// prepare checks all that needs no sandbox, and returns the Job that the flags describe.
func (t *turn) prepare(argument string) (j job.Job, err error) {
	f := t.flags
	switch {
	case f.conversationID != "" && f.sandboxID == "":
		return j, cli.UsageError("--session-id needs --sandbox-id, because a conversation is stored in the sandbox that it ran in: " +
			"pass both, or start a new sandbox with --history")
	case f.conversationID != "" && !isConversationID(f.conversationID):
		return j, cli.UsageError("--session-id %.80q is not a conversation's id: give the session_id of an earlier report", f.conversationID)
	case f.historyFile == "-" && argument == "-":
		return j, cli.UsageError("the prompt and --history cannot both be stdin: put one in a file")
	case t.key == "":
		return j, cli.UsageError("$%s is not set: export it", keyVariable)
	}
	if f.historyFile != "" {
		text, err := readText(f.historyFile)
		if err != nil {
			return j, err
		}
		earlier, err := parseHistory(t.key.hide(text))
		if err != nil {
			return j, err
		}
		t.report.History = earlier
	}
	if t.prompt, err = readPrompt(argument); err != nil {
		return j, err
	}
	t.prompt = t.key.hide(t.prompt)
	if t.api, err = parseURL(cmp.Or(f.baseURL, os.Getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com"), "--base-url"); err != nil {
		return j, err
	}
	t.options = f.operator.Options()
	j, err = f.job.Build()
	return j, cmp.Or(err, j.Validate(), t.fitAPIToSecret())
}

func (t *turn) converse(ctx context.Context, s *session.Session, j job.Job) error {
	message := t.prompt
	if t.flags.conversationID == "" {
		message = t.report.History.asContextFor(t.prompt)
	} else if err := t.recall(ctx, s); err != nil {
		return err
	}
	if err := t.lendKey(ctx, s); err != nil {
		return err
	}
	conversation := cmp.Or(t.flags.conversationID, newConversationID())
	t.progress.say("starting Claude Code")
	events := eventReader{onEvent: t.progress.show}
	result, err := s.RunWith(ctx, t.claudeJob(j, conversation, message), session.Streams{Stdout: &events})
	if err != nil {
		return withRemedy(err)
	}
	t.report.ConversationID = &conversation
	t.noteChanges(result)
	response, err := events.response(result, t.key)
	t.progress.flush()
	t.report.History = append(t.report.History, utterance{"user", t.prompt})
	if err == nil || response != "" {
		t.report.Response = t.key.hide(response)
		t.report.History = append(t.report.History, utterance{"assistant", t.report.Response})
	}
	if t.flags.keep {
		return cmp.Or(err, t.remember(context.WithoutCancel(ctx), s, conversation))
	}
	return err
}

func (t *turn) noteChanges(result job.Result) {
	for _, file := range result.Files {
		if file.Content != nil && t.key.hide(*file.Content) != *file.Content {
			file.Content = new(t.key.hide(*file.Content))
			result.Warnings = append(result.Warnings, "the agent wrote the key into "+file.Path+", and copies of that file hold it")
		}
		t.report.Files = append(t.report.Files, file)
	}
	t.report.FilesOmitted, t.report.Denied, t.report.Warnings = result.FilesOmitted, result.Denied, result.Warnings
}

func historyPath(conversation string) string { return ownDir + "/history/" + conversation + ".json" }

// recall reads what was said so far, unless the caller has given it.
func (t *turn) recall(ctx context.Context, s *session.Session) error {
	stored, _, err := s.ReadFile(ctx, historyPath(t.flags.conversationID), largestText)
	if joberror.Reason(err) == "file_missing" {
		return job.Invalid("conversation_unknown", "the sandbox %s has no conversation %s: check --session-id, or leave it out to start another",
			s.ID(), t.flags.conversationID)
	}
	if err != nil || t.flags.historyFile != "" {
		return withRemedy(err)
	}
	earlier, err := parseHistory(string(stored))
	if err == nil {
		t.report.History = earlier
	}
	return err
}

func (t *turn) remember(ctx context.Context, s *session.Session, conversation string) error {
	stored, err := json.Marshal(storedHistory{Version: reportVersion, History: t.report.History})
	if err != nil {
		return err
	}
	return s.Put(ctx, job.Input{Path: historyPath(conversation), ContentBase64: stored})
}
