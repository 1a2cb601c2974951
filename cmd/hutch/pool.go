package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/hutch/internal/linger"
)

func init() { register(newPoolCommand) }

func newPoolCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pool", Short: "Show or stop the pools that --linger has left"}
	cmd.AddCommand(newPoolListCommand(), &cobra.Command{
		Use:   "stop",
		Short: "End every pool, after the jobs that it is running",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return linger.Stop(cmd.Context()) },
	})
	return cmd
}

func newPoolListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the workers of every pool",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			workers, err := linger.List(cmd.Context())
			if err != nil {
				return err
			} else if asJSON {
				return printJSON(workers)
			}
			rows := [][]string{{"POOL", "PID", "STATE", "CALLS", "EXPIRES"}}
			for _, worker := range workers {
				expires := "-"
				if worker.State == linger.Idle {
					expires = formatMoment(worker.ExpiresAt)
				}
				rows = append(rows, []string{worker.Pool, strconv.Itoa(worker.PID), string(worker.State), strconv.Itoa(worker.Calls), expires})
			}
			return printTable(rows)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
