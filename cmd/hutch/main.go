// Command hutch runs untrusted code in a sandbox, and reports what it printed, cost, was denied and changed.
package main

import (
	"os"

	"github.com/hutch/hutch/runtime/sandbox"
)

func main() {
	sandbox.Init()
	ctx := interruptible()
	os.Exit(finish(ctx, newRootCommand().ExecuteContext(ctx)))
}
