package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hutch/hutch/runtime/job"
)

// likeDuration takes a mistyped one, such as 10min, but no program such as 7z or 2to3.
func likeDuration(word string) bool {
	unit := strings.TrimLeft(word, "0123456789.")
	return unit != word && slices.Contains(strings.Fields("sec second min minute hr hour day"), strings.TrimSuffix(strings.ToLower(unit), "s"))
}

// spellOutTTY turns each -t that no duration follows into --tty, where a command has that. With one, it is --timeout.
func spellOutTTY(root *cobra.Command, args []string) []string {
	if !slices.Contains(args, "-t") {
		return args
	}
	cmd, _, err := root.Find(args[:1])
	if err != nil || cmd.Flags().Lookup("tty") == nil {
		return args
	}
	args = slices.Clone(args)
	for i := 1; i < len(args) && strings.HasPrefix(args[i], "-") && strings.Trim(args[i], "-") != ""; i++ {
		if args[i] == "-t" && (i+1 == len(args) || new(job.Duration).UnmarshalText([]byte(args[i+1])) != nil && !likeDuration(args[i+1])) {
			args[i] = "--tty"
		}
		var flag *pflag.Flag
		if name, long := strings.CutPrefix(args[i], "--"); long {
			flag = cmd.Flags().Lookup(name)
		} else if len(args[i]) == 2 {
			flag = cmd.Flags().ShorthandLookup(args[i][1:])
		}
		if flag != nil && flag.NoOptDefVal == "" {
			i++ // Its value.
		}
	}
	return args
}
