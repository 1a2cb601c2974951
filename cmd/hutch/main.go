// Command hutch runs untrusted code in a sandbox, and reports what it printed, cost, was denied and changed.
package main

import (
	"os"
)

func main() {
	ctx := interruptible()
	os.Exit(finish(ctx, newRootCommand().ExecuteContext(ctx)))
}
