package main

import (
	"context"
	"errors"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/cmd/internal/terminal"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/pool"
	"github.com/hutch/hutch/runtime/session"
)

func init() { register(newBatchCommand) }

type batchFlags struct {
	operator       cli.OperatorFlags
	pool           pool.Options
	defaults       string
	ordered, quiet bool
}

func newBatchCommand() *cobra.Command {
	var f batchFlags
	cmd := &cobra.Command{
		Use:   "batch [flags] [FILE|-]",
		Short: "Run many jobs, from JSON Lines to JSON Lines",
		Long: `Batch reads a Job from each line, runs each in a fresh sandbox that is cloned from a warm
template, and prints one Result for each as it finishes, with its "index" from 0.

Stdin may stay open, so that another program can send jobs as they come. A line with
"session_id" runs in that session, and the line {"cancel": INDEX} cancels a job.
The exit code is 0 if every line was answered, whatever its status.`,
		Example: `  hutch batch --parallel 8 jobs.jsonl > results.jsonl
  hutch batch --defaults limits.json --preload pandas < jobs.jsonl`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), append(args, "-")[0]) },
	}
	flags := cmd.Flags()
	flags.IntVarP(&f.pool.Parallel, "parallel", "j", 0, "run up to `N` jobs at once, memory allowing (default: one for each processor)")
	flags.BoolVar(&f.ordered, "ordered", false, "print the Results in the order of the lines")
	flags.StringVar(&f.defaults, "defaults", "", "fill what a line leaves out from the Job in `FILE`")
	flags.StringSliceVar(&f.pool.Preload, "preload", nil, "import this Python `MODULE` once, before forking")
	flags.BoolVar(&f.pool.NoFork, "no-fork", false, "start a new interpreter for each Python job")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "show no progress and no final count")
	f.operator.AddRules(cmd)
	return cmd
}

func (f *batchFlags) run(ctx context.Context, path string) error {
	lines, err := f.openLines(ctx, path)
	if err != nil {
		return err
	}
	f.pool.Options = f.operator.Options()
	f.pool.RestrictPaths = true
	if f.pool.Parallel == 0 {
		f.pool.Parallel = runtime.GOMAXPROCS(0)
	}
	warm, err := pool.New(f.pool)
	if err != nil {
		return err
	}
	tuneRuntime(f.pool.Parallel)
	_ = session.Sweep(f.pool.Options) // What cannot be cleared is no fault of these jobs.

	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	wanted := whileRead(os.Stdout)
	progress := newBatchProgress(f.quiet)
	queue := newBatchQueue(f.pool.Parallel, f.ordered, newOutlet(ctx, terminal.GuardJSON(os.Stdout), fail), progress)
	queue.run = func(ctx context.Context, j job.Job) (job.Result, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(wanted, cancel)()
		if j.SessionID != "" {
			return session.Run(ctx, j, f.pool.Options)
		}
		return warm.Run(ctx, j)
	}
	err = queue.serve(running, lines)
	progress.finish()
	if failure := warm.Close(); failure != nil {
		notify("warning: the next command will clear what is left: %v", failure)
	}
	if running.Err() != nil {
		return context.Cause(running)
	}
	return err
}

func (f *batchFlags) openLines(ctx context.Context, path string) (*batchLines, error) {
	limit, err := job.MaxSize()
	if err != nil {
		return nil, err
	}
	var defaults []byte
	if f.defaults == "-" && path == "-" {
		return nil, usageError("the jobs and --defaults cannot both come from stdin: name a file for one")
	} else if f.defaults != "" {
		if defaults, err = readFile(ctx, f.defaults, limit); err != nil {
			return nil, err
		}
		if _, err := job.Parse(defaults); err != nil {
			return nil, usageError("--defaults %s: %v", f.defaults, err)
		}
	}
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, cli.Unreadable(path, err)
		}
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return nil, cli.Unreadable(path, errors.New("it is a folder"))
		}
	}
	return newBatchLines(file, limit, defaults), nil
}
