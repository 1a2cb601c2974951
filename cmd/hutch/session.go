package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

func init() { register(newSessionCommand) }

func newSessionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "session",
		Short: "Keep a sandbox's files, processes and variables between commands",
		Example: `  id=$(hutch session create --image python --ttl 30m)
  hutch run --session "$id" --lang python -c 'x = 20'
  hutch run --session "$id" --lang python -c 'x + 22'
  hutch session rm "$id"`,
	}
	cmd.AddCommand(
		newSessionCreateCommand(), newSessionListCommand(), newSessionShowCommand(), newSessionExtendCommand(),
		newSessionPutCommand(), newSessionGetCommand(), newSessionChangesCommand(), newSessionLogsCommand(),
		newSessionCommitCommand(), newSessionRemoveCommand(), newSessionFilesCommand(), newSessionSecretCommand(),
		newSessionPsCommand(), newSessionAttachCommand(), newSessionSendCommand(), newSessionSignalCommand(), newSessionWaitCommand(),
		newSessionShellCommand(), newSessionResizeCommand(), newSessionForwardCommand(), newSessionPauseCommand(), newSessionResumeCommand(),
		newSessionCheckpointCommand(), newSessionCheckpointsCommand(), newSessionRollbackCommand(), newSessionForkCommand(),
	)
	return cmd
}

// sessionVerb completes a verb whose first argument is a session's id. The action gets the other arguments.
func sessionVerb(cmd *cobra.Command, operator *cli.OperatorFlags, act func(s *session.Session, args []string) error) *cobra.Command {
	cmd.ValidArgsFunction = completeSessionID
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := session.Connect(cmd.Context(), args[0], operator.Options())
		if err != nil {
			return reportAsAsked(cmd, args[0], err)
		}
		defer s.Close()
		return reportAsAsked(cmd, args[0], act(s, args[1:]))
	}
	return cmd
}

// reportAsAsked gives an error as a Result under --json, so that a program can read its reason.
func reportAsAsked(cmd *cobra.Command, id string, err error) error {
	_, reported := errors.AsType[cli.ExitCode](err)
	if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON || err == nil || reported || cli.IsClosedOutput(err) {
		return err
	}
	if printErr := printJSON(job.ErrorResult(job.Job{SessionID: id}, err)); printErr != nil {
		return printErr
	}
	return cli.ExitCode(cli.ExitOwnError)
}

func completeSessionID(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	infos, _ := session.List(sandbox.Options{})
	var ids []string
	for _, info := range infos {
		ids = append(ids, cobra.CompletionWithDesc(info.ID, info.Image))
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func newSessionCommitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "commit ID NAME",
		Short: "Make an image of a session's files, and print its digest",
		Long: `Make an image of a session's files, deletions included, and print its digest. The session
goes on. Variables, processes and mounts are no part of the image.`,
		Args: cobra.ExactArgs(2),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, args []string) error {
		digest, err := s.Commit(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(map[string]string{"name": args[0], "digest": digest})
		}
		_, err = fmt.Println(digest)
		return err
	})
}
