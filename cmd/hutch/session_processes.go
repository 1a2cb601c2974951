package main

import (
	"context"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

func newSessionPsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ps ID", Short: "List a session's processes, and those that ended last", Args: cobra.ExactArgs(1)}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, _ []string) error {
		processes, err := s.Processes(cmd.Context())
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(processes)
		}
		rows := [][]string{{"PROCESS", "STATE", "STARTED", "COMMAND"}}
		for _, p := range processes {
			state := "running"
			if !p.Running {
				state = string(p.Status) + " (" + strconv.Itoa(*p.ExitCode) + ")"
			}
			rows = append(rows, []string{p.ID, state, formatMoment(p.StartedAt), strings.Join(p.Command, " ")})
		}
		return printTable(rows)
	})
}

func newSessionWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait ID PROCESS",
		Short: "Wait for a process to end, and exit with its code",
		Long: `Wait for a process to end, and exit with its code, as "hutch exec" would. It also works after
the process has ended. With --json it prints the Result, which holds the output.`,
		Args: cobra.ExactArgs(2),
	}
	asJSON := cmd.Flags().Bool("json", false, "print the Result as JSON")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, args []string) error {
		result, err := s.Wait(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return (&jobCommand{asJSON: *asJSON}).form(cmd.Context(), func(error) {}).report(job.Job{}, result)
	})
}

func newSessionSignalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "signal ID PROCESS [SIGNAL]",
		Short:   "Signal a process and all that it has started; the default is TERM",
		Example: `  hutch session signal "$id" p1 KILL`,
		Args:    cobra.RangeArgs(2, 3),
	}
	asJSON := cmd.Flags().Bool("json", false, "print how many processes got it, as JSON")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, args []string) error {
		name := append(args, "TERM")[1]
		signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG"))
		if number, err := strconv.Atoi(name); err == nil {
			signal = syscall.Signal(number)
		} else if signal == 0 {
			return usageError("%.40q is no signal: give a name such as TERM, INT or KILL, or a number", name)
		}
		count, err := s.Signal(cmd.Context(), args[0], signal)
		if err == nil && *asJSON {
			return printJSON(map[string]any{"process_id": args[0], "signalled": count})
		}
		return err
	})
}

func newSessionSendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "send ID PROCESS",
		Short:   "Pass stdin to a process that was started with --keep-stdin",
		Example: `  echo yes | hutch session send "$id" p1`,
		Args:    cobra.ExactArgs(2),
	}
	cmd.Flags().Bool("json", false, "print an error as a Result")
	thenClose := cmd.Flags().Bool("close", false, "then end the process's input")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, args []string) error {
		if err := s.Send(cmd.Context(), args[0], os.Stdin); err != nil || !*thenClose {
			return err
		}
		return s.CloseStdin(cmd.Context(), args[0])
	})
}

func newSessionResizeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resize ID PROCESS ROWS COLS", Short: "Set the size of a process's terminal", Args: cobra.ExactArgs(4)}
	cmd.Flags().Bool("json", false, "print an error as a Result")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, args []string) error {
		rows, _ := strconv.Atoi(args[1])
		cols, _ := strconv.Atoi(args[2])
		if min(rows, cols) < 1 {
			return usageError("ROWS and COLS are numbers from 1, such as 24 and 80")
		}
		return s.Resize(cmd.Context(), args[0], job.Terminal{Rows: rows, Cols: cols})
	})
}

func newSessionPauseCommand() *cobra.Command {
	return plainSessionVerb("pause ID", "Freeze a session's processes and their clocks", (*session.Session).Pause)
}

func newSessionResumeCommand() *cobra.Command {
	return plainSessionVerb("resume ID", "Let a paused session go on", (*session.Session).Resume)
}

func plainSessionVerb(use, short string, act func(*session.Session, context.Context) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}
	cmd.Flags().Bool("json", false, "print an error as a Result")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, _ []string) error { return act(s, cmd.Context()) })
}
