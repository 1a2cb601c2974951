package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

func newSessionFilesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "files",
		Short: "List, make, move and remove a session's files, also while a step runs",
		Long: `List, make, move and remove a session's files, also while a step runs. A relative PATH is under
the working directory.`,
	}
	var depth int
	list := entryVerb("ls ID [PATH]", "List a folder", cobra.RangeArgs(1, 2), func(ctx context.Context, s *session.Session, args []string) (any, error) {
		return s.ReadDir(ctx, append(args, ".")[0], depth)
	})
	list.Flags().IntVar(&depth, "depth", 1, "how many levels to list")
	cmd.AddCommand(list,
		entryVerb("stat ID PATH", "Describe a file, a folder or a link", cobra.ExactArgs(2), func(ctx context.Context, s *session.Session, args []string) (any, error) {
			return s.Stat(ctx, args[0])
		}),
		entryVerb("mkdir ID PATH", "Make a folder and its parents", cobra.ExactArgs(2), func(ctx context.Context, s *session.Session, args []string) (any, error) {
			return nil, s.MkdirAll(ctx, args[0])
		}),
		entryVerb("mv ID FROM TO", "Give a file or folder another path", cobra.ExactArgs(3), func(ctx context.Context, s *session.Session, args []string) (any, error) {
			return nil, s.Rename(ctx, args[0], args[1])
		}),
		entryVerb("rm ID PATH", "Remove a file, or a folder with all that is in it", cobra.ExactArgs(2), func(ctx context.Context, s *session.Session, args []string) (any, error) {
			return nil, s.RemoveAll(ctx, args[0])
		}),
	)
	return cmd
}

// entryVerb prints what the action returns: an Entry, a list of them, or nothing.
func entryVerb(use, short string, arguments cobra.PositionalArgs, act func(context.Context, *session.Session, []string) (any, error)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: arguments}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, args []string) error {
		found, err := act(cmd.Context(), s, args)
		if err != nil || found == nil {
			return err
		} else if *asJSON {
			return printJSON(found)
		}
		entries, isList := found.([]job.Entry)
		if !isList {
			entries = []job.Entry{found.(job.Entry)}
		}
		rows := [][]string{{"TYPE", "MODE", "UID", "SIZE", "PATH"}}
		for _, e := range entries {
			if e.Target != "" {
				e.Path += " -> " + e.Target
			}
			rows = append(rows, []string{e.Type, e.Mode, strconv.Itoa(e.UID), formatSize(e.Size), e.Path})
		}
		return printTable(rows)
	})
}
