package main

import (
	"bytes"
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/internal/textfile"
	"github.com/hutch/hutch/runtime/job"
)

func init() { register(newRunCommand) }

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] {FILE | --lang LANGUAGE -c CODE | --job FILE} [ARG...]",
		Short: "Run a program in a sandbox",
		Long: `Run a program in a sandbox. Its language comes from --lang, the file's extension or
its #! line. FILE may be - for stdin. Flags go before FILE; what follows it is the program's.
With --cases or --test they may also follow it, and the program's then go after --.

The exit code is the program's, or 124 for a timeout, 125 for a bad job or an error of
hutch's own, and 128+N for signal N. With --json it is 0 unless it is 125.`,
		Example: `  hutch run script.py input.txt
  hutch run --copy data.csv --out results --memory 1g analyse.py
  hutch run solution.cpp --cases tests/ --checker check.cpp
  hutch run --json --lang js -c 'console.log(6 * 7)'
  echo '{"language": "python", "code": "print(1)"}' | hutch run --job -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			args, err := flags.judging.parseTrailingFlags(cmd, args)
			if err != nil {
				return flags.reportFlagError(cmd, err)
			}
			return flags.serveOrLinger(cmd, func() (job.Job, error) { return flags.describe(cmd, args) })
		},
	}
	flags.add(cmd)
	flags.judging.add(cmd, &flags.Job)
	flags.judging.addTest(cmd)
	flags.addSession(cmd)
	flags.addLinger(cmd)
	return cmd
}

// runFlags are the flags of a command that runs source code.
type runFlags struct {
	jobCommand
	cell bool
}

func (f *runFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.Job.Language, "lang", "l", "", "the `LANGUAGE` of the code (see \"hutch languages\")")
	flags.StringVarP(&f.Job.Code, "code", "c", "", "the `CODE` to run, in place of a file")
	flags.StringArrayVar(&f.Job.CompileArgs, "compile-arg", nil, "add an `ARGUMENT` to the compiler's command line")
	flags.BoolVar(&f.cell, "cell", false, "run as a notebook cell (the default in a session; --cell=false for a plain run)")
	f.addJobFile(cmd)
	f.jobCommand.add(cmd)
}

func (f *runFlags) describe(cmd *cobra.Command, args []string) (job.Job, error) {
	j, err := f.Build()
	if err == nil {
		j, err = f.judging.apply(cmd, j)
	}
	if err != nil {
		return j, err
	}
	if cmd.Flags().Changed("cell") {
		j.Cell = &f.cell
	}
	switch {
	case f.jobFile != "" && len(args) > 0:
		return j, usageError("--job takes the whole job from its file, so %q has no place: put it in \"args\"", args[0])
	case f.jobFile != "":
		return readJob(cmd.Context(), f.jobFile, j)
	case cmd.Flags().Changed("code"):
		j.Args = args
	case len(args) == 0:
		return j, usageError("there is nothing to run: name a FILE, or give --lang and -c CODE, or --job FILE")
	default:
		j.Args = args[1:]
		if args[0] != "-" {
			j.Filename = filepath.Base(args[0])
		}
		if j.Code, err = readSource(cmd.Context(), args[0]); err != nil {
			return j, err
		}
	}
	if j.Code == "" {
		j.Code = "\n" // An empty program is one, but an empty field is a missing one.
	}
	return j, nil
}

func readSource(ctx context.Context, path string) (string, error) {
	saved, err := readWhole(ctx, path)
	if err != nil {
		return "", err
	}
	if bytes.HasPrefix(saved, []byte("\x7fELF")) {
		return "", usageError("%q is a compiled program: run it with \"hutch exec --copy %[1]s -- ./%s\"", path, filepath.Base(path))
	}
	text, err := textfile.Decode(saved)
	return string(text), err
}
