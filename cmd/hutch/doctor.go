package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/sandbox"
)

func init() { register(newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	var (
		options sandbox.Options
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Prove that this host enforces each protection",
		Long: `Run a small job against each protection, and print the remedy for any that this host lacks.
It needs no image. The exit code is 1 if a check fails, and 0 if there are only warnings.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			checks, err := sandbox.Probe(cmd.Context(), options)
			if err != nil {
				return err
			}
			if err := printChecks(checks, asJSON); err != nil {
				return err
			}
			if slices.ContainsFunc(checks, func(c sandbox.Check) bool { return c.Outcome == "failed" }) {
				return cli.ExitCode(1)
			}
			return nil
		},
	}
	cmd.Flags().StringSliceVar(&options.AllowMissing, "allow-missing", nil, "only warn if the host lacks this `protection`: memory, swap, cpus or pids")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printChecks(checks []sandbox.Check, asJSON bool) error {
	if asJSON {
		return printJSON(checks)
	}
	rows := [][]string{{"CHECK", "OUTCOME", "DETAIL"}}
	for _, check := range checks {
		rows = append(rows, []string{check.Name, check.Outcome, check.Detail})
	}
	return printTable(rows)
}
