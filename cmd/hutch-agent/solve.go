package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/cmd/internal/toolbox"
	"github.com/hutch/hutch/runtime/job"
)

type solveFlags struct {
	model, baseURL string
	maxSteps       int
	retries        uint8
	requestTimeout job.Duration
	asJSON, quiet  bool
	tools          cli.ToolFlags
}

// solution is the report of "solve".
type solution struct {
	outcome
	Answer string     `json:"answer"`
	Trace  []step     `json:"trace"`
	Usage  tokenUsage `json:"usage"`
}

func newSolveCommand() *cobra.Command {
	f := solveFlags{maxSteps: 10, requestTimeout: job.Duration(10 * time.Minute)}
	cmd := &cobra.Command{
		Use:   "solve [flags] PROBLEM",
		Short: "Have a model solve a problem by running code",
		Long: `Have a model solve a problem by running code in sandboxes, through any endpoint that
speaks OpenAI's chat completions. The key is $OPENAI_API_KEY. A PROBLEM of - is read from stdin.`,
		Example: `  hutch-agent solve --model MODEL 'What is the 10,000th prime?'`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, report := takeSecret("OPENAI_API_KEY"), solution{Trace: []step{}}
			report.outcome = outcomeOf(f.solve(cmd.Context(), args[0], key, &report), key)
			return report.conclude(cmd.Context(), f.asJSON, report, report.Answer)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.model, "model", "", "the model's `NAME` (default $OPENAI_MODEL)")
	flags.StringVar(&f.baseURL, "base-url", "", "the endpoint's `URL` (default $OPENAI_BASE_URL, or OpenAI's)")
	flags.Var(cli.PositiveFlag(&f.maxSteps), "max-steps", "the most replies to ask of the model")
	flags.Uint8Var(&f.retries, "retries", 5, "repeat a request up to `N` times after a 429, a 5xx or a lost connection")
	flags.Var(cli.LimitFlag(cli.DurationFlag(&f.requestTimeout)), "request-timeout", "how long to wait for one reply")
	flags.BoolVar(&f.asJSON, "json", false, "print the answer and the trace as JSON")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "do not show the trace on stderr")
	f.tools.Add(cmd)
	return cmd
}

func (f *solveFlags) solve(ctx context.Context, argument string, key secret, report *solution) error {
	problem, err := readPrompt(argument)
	if err != nil {
		return err
	}
	settings, err := f.tools.Build()
	if err != nil {
		return err
	}
	model, err := f.connect(key)
	if err != nil {
		return err
	}
	box := toolbox.New(settings)
	loop := reasoner{model: model, box: box, maxSteps: f.maxSteps, onStep: func(s step) {
		report.Trace = append(report.Trace, s)
		if !f.asJSON && !f.quiet {
			s.show()
		}
	}}
	report.Answer, err = loop.run(ctx, problem)
	report.Usage = model.usage
	return errors.Join(err, box.Close(ctx))
}

func (f *solveFlags) connect(key secret) (*chatModel, error) {
	name, baseURL := cmp.Or(f.model, os.Getenv("OPENAI_MODEL")), cmp.Or(f.baseURL, os.Getenv("OPENAI_BASE_URL"))
	if name == "" {
		return nil, cli.UsageError("no model is named: pass --model NAME, or set $OPENAI_MODEL")
	}
	if baseURL == "" && key == "" {
		return nil, cli.UsageError("$OPENAI_API_KEY is not set: export it, or pass the --base-url of a server that needs no key")
	}
	base, err := parseURL(cmp.Or(baseURL, "https://api.openai.com/v1"), "--base-url")
	if err != nil {
		return nil, err
	}
	return newChatModel(name, base, key, int(f.retries), time.Duration(f.requestTimeout)), nil
}
