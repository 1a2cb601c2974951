package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

type createFlags struct {
	cli.JobFlags
	operator cli.OperatorFlags
	jobFile  string
	ttl      job.Duration
	asJSON   bool
}

// created is the Result of a session's setup, with what a client needs to know of the session.
type created struct {
	job.Result
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Workdir   string    `json:"workdir"`
	Workspace string    `json:"workspace,omitempty"`
}

func newSessionCreateCommand() *cobra.Command {
	var f createFlags
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Start a session, run its setup and print its id",
		Long: `Start a session, run its setup and print its id. The default image is "polyglot", or
that of --lang. Image, mounts, network, seccomp, memory and disk are fixed now; the other
settings are the defaults of its steps.`,
		Example: `  id=$(hutch session create --image python-data --copy sales.csv --ttl 1h)`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.Var(cli.LimitFlag(cli.DurationFlag(&f.ttl)), "ttl", "how long the session lives: seconds, 30m, 7d or none (default: until an hour without use)")
	flags.StringVarP(&f.Job.Language, "lang", "l", "", "the `LANGUAGE` of steps that name none")
	flags.StringVar(&f.jobFile, "job", "", "read the settings as a Job from `FILE`, or - for stdin; implies --json")
	flags.BoolVar(&f.asJSON, "json", false, "print the Result of the setup, with session_id and expires_at")
	f.Add(cmd)
	f.operator.AddRules(cmd)
	cmd.SetFlagErrorFunc(new(jobCommand).reportFlagError)
	return cmd
}

func (f *createFlags) run(ctx context.Context) error {
	s, result := f.create(ctx)
	if s == nil {
		failed := jobCommand{asJSON: f.asJSON, jobFile: f.jobFile}
		return failed.serve(ctx, func() (job.Job, error) { return f.Job, nil },
			func(context.Context, job.Job, sandbox.Options) (job.Result, error) { return result, nil })
	}
	defer s.Close()
	if err := f.announce(s, result); err != nil {
		return errors.Join(err, s.Remove(context.WithoutCancel(ctx))) // Nobody has the id.
	}
	return nil
}

func (f *createFlags) create(ctx context.Context) (*session.Session, job.Result) {
	j, err := f.Build()
	if err == nil && f.jobFile != "" {
		j, err = readJob(ctx, f.jobFile, j)
	}
	if err != nil {
		return nil, job.ErrorResult(j, err)
	}
	s, result, _ := session.Create(ctx, j, time.Duration(f.ttl), f.operator.Options()) // The Result reports the error.
	return s, result
}

func (f *createFlags) announce(s *session.Session, result job.Result) error {
	if f.asJSON || f.jobFile != "" {
		info, _ := s.Info() // It may have expired already, which the first step tells.
		return printJSON(created{result, info.ExpiresAt, info.Workdir, info.Workspace})
	}
	for _, note := range remarks(f.Job, result) {
		notify("%s", note)
	}
	_, err := fmt.Fprintln(os.Stdout, s.ID())
	return err
}

func newSessionExtendCommand() *cobra.Command {
	var operator cli.OperatorFlags
	cmd := &cobra.Command{
		Use:     "extend ID DURATION",
		Short:   "Add to a session's lifetime, and print when it now expires",
		Example: `  hutch session extend "$id" 30m`,
		Args:    cobra.ExactArgs(2),
	}
	fromNow := cmd.Flags().Bool("from-now", false, "count from now, not from the present end; this can shorten the session")
	asJSON := cmd.Flags().Bool("json", false, "print the session as JSON")
	operator.AddPolicy(cmd)
	return sessionVerb(cmd, &operator, func(s *session.Session, args []string) error {
		var by job.Duration
		if err := by.UnmarshalText([]byte(args[0])); err != nil {
			return usageError("%v", err)
		}
		move := s.Extend
		if *fromNow {
			move = s.SetTTL
		}
		info, err := move(cmd.Context(), time.Duration(by))
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(info)
		}
		_, err = fmt.Println(formatMoment(info.ExpiresAt))
		return err
	})
}

func newSessionRemoveCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:               "rm {ID... | --all}",
		Aliases:           []string{"remove"},
		Short:             "End sessions and delete their files",
		ValidArgsFunction: completeSessionID,
		RunE: func(cmd *cobra.Command, ids []string) (err error) {
			if all == (len(ids) > 0) {
				return usageError("name the sessions to remove, or give --all; usage: %s", cmd.UseLine())
			}
			if all {
				var infos []session.Info
				infos, err = session.List(sandbox.Options{})
				for _, info := range infos {
					ids = append(ids, info.ID)
				}
			}
			for _, id := range ids {
				err = errors.Join(err, session.Remove(cmd.Context(), id, sandbox.Options{}))
			}
			return reportAsAsked(cmd, "", err)
		},
	}
	cmd.Flags().Bool("json", false, "print an error as a Result")
	cmd.Flags().BoolVar(&all, "all", false, "remove every session")
	return cmd
}
