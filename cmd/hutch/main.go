// Command hutch runs untrusted code in a sandbox, and reports what it printed, cost, was denied and changed.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/sandbox"
)

func main() {
	if len(os.Args) > 1 && needsInit(os.Args[1]) {
		sandbox.Init()
	}
	root := newRootCommand()
	root.SetArgs(spellOutTTY(root, os.Args[1:]))
	cli.Main(root)
}

// needsInit is false for the verbs that touch no sandbox and no layer, and so spares an ordinary user a second start.
func needsInit(verb string) bool {
	switch verb {
	case "version", "--version", "help", "--help", "-h", "completion", cobra.ShellCompRequestCmd, "workspace", "mcp", "serve":
		return false
	}
	return true
}
