// Command hutch-mcp is the server behind "hutch mcp": it offers sandboxes as tools over the Model Context Protocol.
package main

import (
	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/sandbox"
)

func main() {
	sandbox.Init()
	root := cli.NewMCPCommand(serve)
	root.Use = "hutch-mcp [flags]"
	cli.Main(root)
}
