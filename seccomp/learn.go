package seccomp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hutch/hutch/seccomp/internal/builtin"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

const learnedName = "learned"

// A use is one rule of a profile, by its call and its place there, that decided a call of the program.
type use struct {
	call  string
	place int
}

// notifyingAll returns the table that sends the watcher every call but those that each learned profile has anyway.
func notifyingAll(table rule.Table) rule.Table {
	unwatched := rule.NewTable()
	for name := range strings.FieldsSeq(builtin.Timing) {
		unwatched.Add([]string{name}, table.Calls[name]...)
	}
	return unwatched
}

// narrow returns the part of p that was used. It is p's own rules in p's order, with every refusal that stands before
// one of them, so it cannot allow more than p does.
func (p *Profile) narrow(used map[use]bool) *Profile {
	table := rule.NewTable()
	timing := strings.Fields(builtin.Timing)
	for name, rules := range p.table.Calls {
		var refusals []rule.Rule
		for place, r := range rules {
			switch {
			case r.Action.Kind != rule.Allow && r.Action.Kind != rule.Decline:
				refusals = append(refusals, r)
			case used[use{name, place}] || slices.Contains(timing, name):
				table.Add([]string{name}, append(refusals, r)...)
				refusals = nil
			}
		}
	}
	return &Profile{name: learnedName, table: table}
}

// Merge returns the smallest profile that runs whatever the given learned profiles run. It refuses a profile with a
// rule that is not one of "default", so the result never allows more than that does.
func Merge(learned ...*Profile) (*Profile, error) {
	whole, used := findBuiltin(defaultName, ""), map[use]bool{}
	for _, p := range learned {
		if p.table.Otherwise != rule.Denied {
			return nil, fmt.Errorf("seccomp profile %q was not learned: its default action is %q", p.name, p.table.Otherwise)
		}
		own := map[use]bool{}
		for name, rules := range p.table.Calls {
			for _, r := range rules {
				u := use{name, slices.IndexFunc(whole.table.Calls[name], r.Equal)}
				own[u], used[u] = true, true
			}
		}
		again := whole.narrow(own)
		for _, name := range p.table.Names() {
			if !slices.EqualFunc(p.table.InEffect(name), again.table.InEffect(name), rule.Rule.Equal) {
				return nil, fmt.Errorf("seccomp profile %q was not learned: its rules for %s are not those of %q", p.name, name, defaultName)
			}
		}
	}
	return whole.narrow(used), nil
}
