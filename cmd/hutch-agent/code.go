package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
)

const keyVariable = "ANTHROPIC_API_KEY"

type codeFlags struct {
	sandboxID, conversationID, historyFile string
	model, baseURL, registry, version      string
	maxTurns                               int
	ttl                                    job.Duration
	keep, asJSON, quiet, keyInside         bool
	job                                    cli.JobFlags
	operator                               cli.OperatorFlags
}

// turnReport is the report of "code". SandboxID is nil unless there is a sandbox to come back to.
type turnReport struct {
	outcome
	Response       string       `json:"response"`
	Files          []job.File   `json:"files"`
	FilesOmitted   int          `json:"files_omitted,omitempty"`
	History        history      `json:"conversation_history"`
	ConversationID *string      `json:"session_id"`
	SandboxID      *string      `json:"sandbox_id"`
	Denied         []job.Denial `json:"denied"`
	Warnings       []string     `json:"warnings,omitempty"`
}

func newCodeCommand() *cobra.Command {
	var f codeFlags
	cmd := &cobra.Command{
		Use:   "code [flags] PROMPT",
		Short: "Run one turn of Claude Code inside a sandbox",
		Long: `Run one turn of the Claude Code command line inside a sandbox, and report its response and
the files that it changed. The key is $ANTHROPIC_API_KEY, and stays outside the sandbox.
A PROMPT of - is read from stdin.

Here --memory defaults to 2g, --pids to 1024, --timeout to 20m and --setup-timeout to 10m.`,
		Example: `  hutch-agent code --copy . --workdir /work --patch fix.patch 'Make the tests pass'
  hutch-agent code --keep --json 'Write a parser for INI files'
  hutch-agent code --sandbox-id ID --session-id ID 'Now add tests'`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, name := range []string{"sandbox-id", "session-id"} {
				// Taken for no id, an unset variable would start afresh and seem to go on.
				if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
					return cli.UsageError("--%s is empty: give the id from an earlier report, or leave the flag out", name)
				}
			}
			t := turn{flags: &f, key: takeSecret(keyVariable)}
			t.progress = progress{quiet: f.quiet, key: t.key}
			t.report = turnReport{Files: []job.File{}, History: history{}, Denied: []job.Denial{}}
			t.report.outcome = outcomeOf(f.operator.Deliver(f.asJSON, func() error { return t.run(cmd.Context(), args[0]) }), t.key)
			if !f.asJSON {
				defer t.report.show()
			}
			answer := t.report.Response
			if f.operator.PatchOnStdout() && !f.asJSON {
				fmt.Fprintln(os.Stderr, printableLines(answer))
				answer = ""
			}
			return t.report.conclude(cmd.Context(), f.asJSON, t.report, answer)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.keep, "keep", false, "leave the sandbox for later turns, until its --ttl ends")
	flags.Var(cli.LimitFlag(cli.DurationFlag(&f.ttl)), "ttl", "how long the sandbox lives from the start of this turn (default: until an hour without use)")
	flags.StringVar(&f.sandboxID, "sandbox-id", "", "work in the kept sandbox with this `ID`")
	flags.StringVar(&f.conversationID, "session-id", "", "resume the conversation with this `ID`; needs --sandbox-id")
	flags.StringVar(&f.historyFile, "history", "", "give a new conversation the one in `FILE` as context: an earlier report, or text")
	flags.StringVar(&f.model, "model", "", "the model's `NAME` (default Claude Code's)")
	flags.Var(cli.PositiveFlag(&f.maxTurns), "max-turns", "the most replies to ask of the model (default no limit)")
	flags.StringVar(&f.baseURL, "base-url", "", "the endpoint's `URL` (default $ANTHROPIC_BASE_URL, or Anthropic's)")
	flags.StringVar(&f.registry, "npm-registry", "", "install from the registry at `URL` (default the one that the image's npm uses)")
	flags.StringVar(&f.version, "claude-version", "latest", "the `VERSION` to install if the image has none")
	flags.BoolVar(&f.keyInside, "key-inside", false, "give Claude Code the key itself, where other code may read it, in place of a placeholder")
	flags.BoolVar(&f.asJSON, "json", false, "print the report as JSON")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "do not show on stderr what the agent does")
	f.job.Add(cmd)
	f.operator.Add(cmd)
	return cmd
}

// show tells a person what the JSON form has beside the response.
func (r *turnReport) show() {
	for _, file := range r.Files {
		cli.Notify("%s %s %s", file.Change, file.Path, file.WorkspaceRef)
	}
	if r.FilesOmitted > 0 {
		cli.Notify("%d more files changed: raise --max-files", r.FilesOmitted)
	}
	for _, denial := range r.Denied {
		cli.Notify("denied %s %s (%d)", denial.Kind, denial.Name, denial.Count)
	}
	for _, warning := range r.Warnings {
		cli.Notify("%s", warning)
	}
	switch {
	case r.Status == job.InvalidJob && r.ConversationID == nil: // The id is the one given, which may be what was refused.
	case r.SandboxID != nil && r.ConversationID != nil:
		cli.Notify("to go on: --sandbox-id %s --session-id %s", *r.SandboxID, *r.ConversationID)
	case r.SandboxID != nil:
		cli.Notify("to go on: --sandbox-id %s", *r.SandboxID)
	}
}
