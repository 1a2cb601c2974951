package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/seccomp"
)

func init() { register(newSeccompCommand) }

func newSeccompCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "seccomp", Short: "List, explain and learn system call profiles"}
	cmd.AddCommand(newSeccompListCommand(), newSeccompShowCommand(), newSeccompLearnCommand())
	return cmd
}

func newSeccompListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "ls [FILE...]",
		Aliases: []string{"list"},
		Short:   "Count what the built-in profiles allow, and those in any files",
		RunE: func(_ *cobra.Command, files []string) error {
			var summaries []seccomp.Summary
			rows := [][]string{{"NAME", "CALLS", "SOCKET FAMILIES", "PURPOSE"}}
			for _, name := range append(seccomp.Builtins(), files...) {
				profile, err := seccomp.Load(name, "")
				if err != nil {
					return err
				}
				s := profile.Explain().Summary
				summaries = append(summaries, s)
				rows = append(rows, []string{s.Name, strconv.Itoa(s.AllowedCalls), strconv.Itoa(s.SocketFamilies), profilePurpose(s.Name)})
			}
			if asJSON {
				return printJSON(summaries)
			}
			return printTable(rows)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func profilePurpose(name string) string {
	switch name {
	case "default":
		return "ordinary programs in every language"
	case "debug":
		return "the default, with what debuggers and tracers need"
	case "strict":
		return "computing, threads and files; no new process, program or network socket"
	}
	return "-"
}
