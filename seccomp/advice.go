package seccomp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hutch/hutch/seccomp/internal/abi"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

// Advise says how to allow calls that the profile denied, in a sentence for each remedy.
func (p *Profile) Advise(denied []string) []string {
	var foreign, guarded, inDefault, rest []string
	for _, name := range denied {
		own := p.table.InEffect(name)
		switch {
		case !abi.Real(name):
			foreign = append(foreign, name)
		case len(own) == 1 && own[0].Allows():
			guarded = append(guarded, name)
		case p.name == strictName && allowsMore(findBuiltin(defaultName, "").table.InEffect(name), own):
			inDefault = append(inDefault, name)
		default:
			rest = append(rest, name)
		}
	}
	var advice []string
	add := func(names []string, format string, args ...any) {
		if len(names) > 0 {
			advice = append(advice, fmt.Sprintf(format, append([]any{strings.Join(names, ", ")}, args...)...))
		}
	}
	add(inDefault, "to allow ordinary use of %s, pass --seccomp default")
	list := `["` + strings.Join(rest, `", "`) + `"]`
	if slices.Contains(Builtins(), p.name) {
		add(rest, `to allow %s, pass --seccomp FILE with this in the file: {"extends": %q, "allow": %s}`, p.name, list)
	} else {
		add(rest, `to allow %s, add this to %s: "allow": %s`, p.name, list)
	}
	add(guarded, "no profile allows that use of %s: hutch guards its listener, PID 1 and, with a writable mount, the setuid and setgid bits")
	add(foreign, "no profile allows %s: build the program for this machine's own 64-bit ABI")
	return advice
}

// allowsMore reports whether one call's rules have a permission that others lack.
func allowsMore(rules, others []rule.Rule) bool {
	return slices.ContainsFunc(rules, func(r rule.Rule) bool { return r.Allows() && !slices.ContainsFunc(others, r.Equal) })
}
