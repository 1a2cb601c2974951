// Command hutch runs untrusted code in a sandbox, and reports what it printed, cost, was denied and changed.
package main

import (
	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/sandbox"
)

func main() {
	sandbox.Init()
	cli.Main(newRootCommand())
}
