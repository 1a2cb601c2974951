package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

func newSessionCheckpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "checkpoint ID [NAME]",
		Short: "Save a session's files, and print the checkpoint's name",
		Long: `Save a session's files, and print the checkpoint's name. It copies what has changed since the
last one. Processes and variables go on as they were, and are no part of it.`,
		Args: cobra.RangeArgs(1, 2),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, args []string) error {
		name, err := s.Checkpoint(cmd.Context(), append(args, "")[0])
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(map[string]string{"name": name})
		}
		_, err = fmt.Println(name)
		return err
	})
}

func newSessionCheckpointsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "checkpoints ID", Short: "List a session's checkpoints, or remove some", Args: cobra.ExactArgs(1)}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	removed := cmd.Flags().StringArray("rm", nil, "first remove the checkpoint `NAME`")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, _ []string) error {
		for _, name := range *removed {
			if err := s.RemoveCheckpoint(cmd.Context(), name); err != nil {
				return err
			}
		}
		checkpoints, err := s.Checkpoints()
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(checkpoints)
		}
		rows := [][]string{{"NAME", "CREATED", "ADDED"}}
		for _, each := range checkpoints {
			rows = append(rows, []string{each.Name, formatMoment(each.CreatedAt), formatSize(each.Bytes)})
		}
		return printTable(rows)
	})
}

func newSessionRollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback ID [NAME]",
		Short: "Restore the files of a checkpoint, by default the latest",
		Long: `Restore the files of a checkpoint, by default the latest. What was written since is gone, and so
are all processes and variables. Every checkpoint stays.`,
		Args: cobra.RangeArgs(1, 2),
	}
	asJSON := cmd.Flags().Bool("json", false, "print the checkpoint's name as JSON")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, args []string) error {
		name, err := s.Rollback(cmd.Context(), append(args, "")[0])
		if err == nil && *asJSON {
			return printJSON(map[string]string{"name": name})
		}
		return err
	})
}

func newSessionForkCommand() *cobra.Command {
	var (
		operator cli.OperatorFlags
		options  session.ForkOptions
		ttl      job.Duration
	)
	cmd := &cobra.Command{
		Use:   "fork ID",
		Short: "Start new sessions with a session's files and settings, and print their ids",
		Args:  cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&options.From, "from", "", "the checkpoint's `NAME` (default the files as they are)")
	flags.Var(cli.PositiveFlag(&options.Count), "count", "how many forks to make (default 1)")
	flags.Var(cli.LimitFlag(cli.DurationFlag(&ttl)), "ttl", "how long each lives (default as long as the session was given)")
	asJSON := flags.Bool("json", false, "print the ids as JSON")
	operator.AddRules(cmd)
	return sessionVerb(cmd, &operator, func(s *session.Session, _ []string) error {
		options.TTL = time.Duration(ttl)
		forks, err := s.Fork(cmd.Context(), options)
		if err != nil {
			return err
		}
		info, _ := s.Info() // The parent may have gone by now.
		for _, mount := range info.Mounts {
			if mount.Writable {
				notify("the session and its forks share %s, and see what each other writes there", mount.Source)
			}
		}
		var ids []string
		for _, fork := range forks {
			defer fork.Close()
			ids = append(ids, fork.ID())
		}
		if *asJSON {
			err = printJSON(map[string][]string{"session_ids": ids})
		} else {
			_, err = fmt.Println(strings.Join(ids, "\n"))
		}
		for i := 0; err != nil && i < len(forks); i++ {
			err = errors.Join(err, forks[i].Remove(context.WithoutCancel(cmd.Context()))) // Nobody has the id.
		}
		return err
	})
}
