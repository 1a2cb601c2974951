// Command hutch-serve is the server behind "hutch serve". Each protocol is a package in internal, over the public Go API.
package main

import (
	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/sandbox"
)

func main() {
	sandbox.Init()
	root := cli.NewServeCommand(serve)
	root.Use = "hutch-serve [flags]"
	cli.Main(root)
}
