package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/session"
)

func newSessionSecretCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secret ID NAME@HOST[,HOST...]",
		Short: "Set or replace a secret, for hosts that the session allows",
		Long: `Set or replace a secret, for hosts that the session already allows. The value is that of the
variable NAME here. Inside, that variable holds a placeholder, which hutch replaces in the
headers of requests to those hosts.`,
		Example: `  API_KEY=$(cat key.txt) hutch session secret "$id" API_KEY@api.example.com`,
		Args:    cobra.ExactArgs(2),
	}
	header := cmd.Flags().String("header", "", "set the header `NAME` to the value in every request, in place of a placeholder")
	cmd.Flags().Bool("json", false, "print an error as a Result")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, args []string) error {
		secret, err := cli.ParseSecret(args[0])
		if err != nil {
			return err
		}
		_ = os.Unsetenv(secret.Name) // A supervisor that this call restarts would inherit it. The name was checked.
		secret.Header = *header
		return s.SetSecret(cmd.Context(), secret)
	})
}
