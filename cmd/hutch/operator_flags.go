package main

import (
	"github.com/spf13/cobra"

	"github.com/hutch/hutch/runtime/sandbox"
)

// operatorFlags are the settings that no Job can make.
type operatorFlags struct{ chosen sandbox.Options }

func (f *operatorFlags) add(cmd *cobra.Command) {
	f.addDelivery(cmd)
	f.addRules(cmd)
}

// addDelivery adds the flags that say where changed files go.
func (f *operatorFlags) addDelivery(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.chosen.Out, "out", "o", "", "write the collected files into `DIR`")
	flags.StringVar(&f.chosen.Patch, "patch", "", "write the changes to `FILE`, for git apply")
}

// addRules adds the flags that say what jobs may do, and who checks.
func (f *operatorFlags) addRules(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.chosen.Clamd, "clamd", "", "scan collected files with the clamd at `ADDRESS`, and release only clean ones")
	f.addPolicy(cmd)
	flags.StringVar(&f.chosen.AuditLog, "audit-log", "", "append one JSON line for each job to `FILE`")
	flags.StringSliceVar(&f.chosen.AllowMissing, "allow-missing", nil, "run even if the host cannot enforce `NAME`: memory, cpus, pids, swap or disk")
	flags.StringArrayVar(&f.chosen.AllowPaths, "allow-path", nil, "let jobs name host paths below `DIR`, and no others")
}

func (f *operatorFlags) addPolicy(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.chosen.Policy, "policy", "", "refuse what the policy in `FILE` does not allow (default $HUTCH_POLICY)")
}

func (f *operatorFlags) options() sandbox.Options {
	options := f.chosen
	options.RestrictPaths = len(options.AllowPaths) > 0
	return options
}
