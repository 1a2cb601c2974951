// Package reexec lets a package above sandbox run the calling binary again in a mode of its own.
package reexec

import (
	"context"
	"os"
	"os/exec"
)

// Prefix and a mode's name make the first argument that asks for that mode.
const Prefix = "hutch-"

var modes = map[string]func() int{}

// Register names a mode. Call it from init; run returns the exit code.
func Register(mode string, run func() int) { modes[Prefix+mode] = run }

// Command returns a command that runs this binary in a registered mode.
func Command(mode string) *exec.Cmd {
	command := exec.CommandContext(context.Background(), "/proc/self/exe", Prefix+mode)
	command.Args[0] = os.Args[0]
	return command
}

// Requested returns the mode that this process was started in, or nil.
func Requested() func() int {
	if len(os.Args) < 2 {
		return nil
	}
	return modes[os.Args[1]]
}
