package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/hutch-agent/internal/model"
	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/cmd/internal/toolbox"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

type solveFlags struct {
	model, baseURL string
	api            string
	maxSteps       int
	retries        uint8
	requestTimeout job.Duration
	asJSON, quiet  bool
	tools          cli.ToolFlags
}

// solution is the report of "solve".
type solution struct {
	outcome
	Answer string      `json:"answer"`
	Trace  []step      `json:"trace"`
	Usage  model.Usage `json:"usage"`
}

func newSolveCommand() *cobra.Command {
	f := solveFlags{maxSteps: 10, requestTimeout: job.Duration(10 * time.Minute)}
	cmd := &cobra.Command{
		Use:   "solve [flags] PROBLEM",
		Short: "Have a model solve a problem by running code",
		Long: `Have a model solve a problem by running code in sandboxes, through any endpoint that
speaks OpenAI's Responses or Chat Completions API. The key is $OPENAI_API_KEY.
A PROBLEM of - is read from stdin.`,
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
	flags.StringVar(&f.api, "api", "", "the `API` to speak: chat or responses (default responses for OpenAI's endpoint, chat for any other)")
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
	config, err := f.modelConfig(key)
	if err != nil {
		return err
	}
	if err := tryImage(ctx, settings); err != nil {
		return err
	}
	box := toolbox.New(settings)
	loop := reasoner{config: config, box: box, maxSteps: f.maxSteps, onStep: func(s step) {
		report.Trace = append(report.Trace, s)
		if !f.asJSON && !f.quiet {
			s.show()
		}
	}}
	report.Answer, err = loop.run(ctx, problem)
	report.Usage = loop.usage
	return errors.Join(err, box.Close(ctx))
}

// tryImage refuses an --image in which no sandbox starts. The model could not mend that, and would guess its answer.
func tryImage(ctx context.Context, settings cli.ToolSettings) error {
	j := settings.Job
	if j.Image == "" {
		return nil
	}
	j.Command, j.Setup, j.Files = []string{"true"}, nil, nil
	_, err := sandbox.Run(ctx, j, settings.Options)
	return err
}

func (f *solveFlags) modelConfig(key secret) (c model.Config, err error) {
	c = model.Config{
		Model: cmp.Or(f.model, os.Getenv("OPENAI_MODEL")), API: model.API(strings.ToLower(f.api)),
		Key: string(key), Retries: int(f.retries), Timeout: time.Duration(f.requestTimeout),
	}
	baseURL := cmp.Or(f.baseURL, os.Getenv("OPENAI_BASE_URL"))
	switch {
	case c.API != "" && c.API != model.Chat && c.API != model.Responses:
		return c, cli.UsageError("--api %.40q is unknown: choose chat or responses", f.api)
	case c.Model == "":
		return c, cli.UsageError("no model is named: pass --model NAME, or set $OPENAI_MODEL")
	case baseURL == "" && key == "":
		return c, cli.UsageError("$OPENAI_API_KEY is not set: export it, or pass the --base-url of a server that needs no key")
	}
	if c.BaseURL, err = parseURL(cmp.Or(baseURL, "https://api.openai.com/v1"), "--base-url"); err != nil {
		return c, err
	}
	c.API = cmp.Or(c.API, model.DefaultAPI(c.BaseURL))
	return c, nil
}
