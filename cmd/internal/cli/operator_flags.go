package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/runtime/sandbox"
)

// OperatorFlags are the settings that no Job can make.
type OperatorFlags struct {
	chosen sandbox.Options
	// patchFile stands in for stdout during Deliver.
	patchFile string
}

// Add adds all the flags.
func (f *OperatorFlags) Add(cmd *cobra.Command) {
	f.addDelivery(cmd)
	f.AddRules(cmd)
}

// addDelivery adds the flags that say where changed files go.
func (f *OperatorFlags) addDelivery(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.chosen.Out, "out", "o", "", "write the collected files into `DIR`")
	flags.StringVar(&f.chosen.Patch, "patch", "", "write the changes to `FILE`, or - for stdout, for git apply")
}

// AddRules adds the flags that say what jobs may do, and who checks.
func (f *OperatorFlags) AddRules(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.chosen.Clamd, "clamd", "", "scan collected files with the clamd at `ADDRESS`, and release only clean ones")
	f.AddPolicy(cmd)
	flags.StringVar(&f.chosen.AuditLog, "audit-log", "", "append one JSON line for each job to `FILE`")
	flags.StringSliceVar(&f.chosen.AllowMissing, "allow-missing", nil, "run even if the host cannot enforce `NAME`: memory, cpus, pids or swap")
	flags.StringArrayVar(&f.chosen.AllowPaths, "allow-path", nil, "let jobs name host paths below `DIR`, and no others")
	AddNetworkFlags(cmd, &f.chosen)
}

// AddNetworkFlags adds the flags that say how allowed hosts are reached.
func AddNetworkFlags(cmd *cobra.Command, options *sandbox.Options) {
	cmd.Flags().StringVar(&options.UpstreamProxy, "upstream-proxy", "", "reach allowed hosts through the HTTP proxy at `URL`, or env for $https_proxy and $http_proxy")
	cmd.Flags().StringVar(&options.CAFile, "ca-file", "", "also trust the certificate authorities in `FILE`, in hutch and in the sandbox")
}

// AddPolicy adds --policy alone.
func (f *OperatorFlags) AddPolicy(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.chosen.Policy, "policy", "", "refuse what the policy in `FILE` does not allow (default $HUTCH_POLICY)")
}

// Options returns what the flags say.
func (f *OperatorFlags) Options() sandbox.Options {
	options := f.chosen
	options.Patch = cmp.Or(f.patchFile, options.Patch)
	options.RestrictPaths = len(options.AllowPaths) > 0
	return options
}
