// Command hutch runs untrusted code in a sandbox, and reports what it printed, cost, was denied and changed.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/hutch/internal/linger"
	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/sandbox"
)

func main() {
	var verb string
	if len(os.Args) > 1 {
		verb = os.Args[1]
	}
	if needsInit(verb) {
		attempt = linger.Across(sandbox.Init)
	}
	if verb == linger.Mode {
		ctx := cli.Interruptible()
		os.Exit(cli.Finish(ctx, serveCalls(ctx)))
	}
	os.Exit(execute(cli.Interruptible()))
}

// needsInit is false for the verbs that touch no sandbox and no layer, and so spares an ordinary user a second start.
func needsInit(verb string) bool {
	switch verb {
	case "", "version", "--version", "help", "--help", "-h", "completion", cobra.ShellCompRequestCmd, "workspace", "pool", "mcp", "serve":
		return false
	}
	return true
}
