package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/cmd/internal/terminal"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

func newSessionPutCommand() *cobra.Command {
	var operator cli.OperatorFlags
	cmd := &cobra.Command{
		Use:   "put ID HOST [PATH]",
		Short: "Copy a file or folder into a session",
		Long: `Copy a file or folder into a session, as PATH or else under its own name. A relative PATH
is under the working directory, and one that ends in / is a folder. HOST may be - for stdin.
The copy is an input: "session changes" compares with it.`,
		Args: cobra.RangeArgs(2, 3),
	}
	cmd.Flags().Bool("json", false, "print an error as a Result")
	asChange := cmd.Flags().Bool("as-change", false, "list the copy in \"session changes\" and its patch")
	operator.AddPolicy(cmd)
	return sessionVerb(cmd, &operator, func(s *session.Session, args []string) error {
		input, err := describeInput(cmd.Context(), args[0], append(args, "")[1])
		if err != nil {
			return err
		}
		warnings, err := s.Write(cmd.Context(), !*asChange, input)
		for _, warning := range warnings {
			notify("%s", warning)
		}
		return err
	})
}

func describeInput(ctx context.Context, source, path string) (job.Input, error) {
	if source != "-" {
		return cli.HostInput(source, path)
	}
	if path == "" {
		return job.Input{}, usageError("stdin has no name: give a PATH for it")
	}
	content, err := readWhole(ctx, source)
	return job.Input{Path: path, ContentBase64: content}, err
}

func newSessionGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get ID PATH [HOST]",
		Short: "Copy a file or folder out of a session",
		Long: `Copy a file or folder out of a session as cp -r does, by default into the current folder.
HOST may be - for stdout. Special files, and links that may lead out of the copy, are
skipped and named.`,
		Args: cobra.RangeArgs(2, 3),
	}
	cmd.Flags().Bool("json", false, "print an error as a Result")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, args []string) error {
		path, target := args[0], append(args, ".")[1]
		if target == "-" {
			return s.Read(cmd.Context(), path, newOutlet(cmd.Context(), terminal.Guard(os.Stdout), func(error) {}))
		}
		warnings, err := s.Get(cmd.Context(), path, target)
		for _, warning := range warnings {
			notify("%s", warning)
		}
		return err
	})
}

func newSessionChangesCommand() *cobra.Command {
	var flags cli.JobFlags
	var operator cli.OperatorFlags
	cmd := &cobra.Command{
		Use:     "changes ID",
		Short:   "List all that has changed in a session since its setup",
		Example: `  hutch session changes "$id" --patch work.patch`,
		Args:    cobra.ExactArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print a Result as JSON")
	flags.AddCollect(cmd)
	operator.Add(cmd)
	list := sessionVerb(cmd, &operator, func(s *session.Session, _ []string) error {
		j, err := flags.Build()
		if err != nil {
			return err
		}
		result, err := s.Changes(cmd.Context(), j.Collect)
		switch {
		case *asJSON && err != nil:
			return cmp.Or(printJSON(result), error(cli.ExitCode(cli.ExitOwnError)))
		case *asJSON:
			return printJSON(result)
		case err != nil:
			return err
		}
		for _, warning := range result.Warnings {
			notify("%s", warning)
		}
		if result.FilesOmitted > 0 {
			notify("%s more changed: raise --max-files", countFiles(result.FilesOmitted))
		}
		if operator.PatchOnStdout() || operator.Options().Patch == os.Stdout.Name() {
			return nil
		}
		return writeChanges(os.Stdout, "", result.Files)
	}).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return reportAsAsked(cmd, args[0], operator.Deliver(*asJSON, func() error { return list(cmd, args) }))
	}
	return cmd
}
