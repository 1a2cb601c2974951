// Package profilename tells a built-in seccomp profile from a profile's file, for the layers that load none.
package profilename

import "slices"

// The built-in profiles.
const (
	Default = "default"
	Strict  = "strict"
	Debug   = "debug"
)

// Builtins lists them.
func Builtins() []string { return []string{Default, Strict, Debug} }

// IsFile reports whether a Job's seccomp is a path of the host.
func IsFile(name string) bool { return name != "" && !slices.Contains(Builtins(), name) }
