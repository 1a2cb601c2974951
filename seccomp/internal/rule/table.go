package rule

import (
	"maps"
	"slices"
)

// Table holds the rules of each call by name, whether or not this architecture has it.
type Table struct {
	Calls map[string][]Rule
	// Otherwise decides a call that no rule matches.
	Otherwise Action
}

// NewTable returns a table that denies everything.
func NewTable() Table { return Table{Calls: map[string][]Rule{}, Otherwise: Denied} }

// Add gives each of the calls these rules, after those that it has.
func (t Table) Add(calls []string, rules ...Rule) {
	for _, name := range calls {
		if len(t.Calls[name]) == 0 {
			t.Calls[name] = slices.Clip(rules) // Shared between calls, so a later append must copy.
		} else {
			t.Calls[name] = append(t.Calls[name], rules...)
		}
	}
}

// Over returns a table in which t's rules come first, and base decides whatever they do not match.
func (t Table) Over(base Table) Table {
	joined := Table{Calls: maps.Clone(base.Calls), Otherwise: base.Otherwise}
	for name, rules := range t.Calls {
		joined.Calls[name] = slices.Concat(rules, base.Calls[name])
	}
	return joined
}

// Names returns the sorted names of the calls that have rules.
func (t Table) Names() []string { return slices.Sorted(maps.Keys(t.Calls)) }

// Match returns the place of the rule that decides a call, or -1 if none does.
func (t Table) Match(name string, args Args) int {
	return slices.IndexFunc(t.Calls[name], func(r Rule) bool { return r.Matches(args) })
}

// Decide returns what becomes of a call.
func (t Table) Decide(name string, args Args) Action {
	if i := t.Match(name, args); i >= 0 {
		return t.Calls[name][i].Action
	}
	return t.Otherwise
}

// InEffect returns those rules of a call that can make a difference. The last, and only the last, has no condition.
func (t Table) InEffect(name string) []Rule {
	var rules []Rule
	last := New(t.Otherwise)
	for _, r := range t.Calls[name] {
		if len(r.When) == 0 {
			last = r
			break
		}
		if !slices.ContainsFunc(rules, func(earlier Rule) bool { return slices.Equal(earlier.When, r.When) }) {
			rules = append(rules, r)
		}
	}
	for len(rules) > 0 && rules[len(rules)-1].Action == last.Action {
		rules = rules[:len(rules)-1]
	}
	return append(rules, last)
}

// MayAllow reports whether the call runs with some arguments.
func (t Table) MayAllow(name string) bool { return slices.ContainsFunc(t.InEffect(name), Rule.Allows) }

// MayAllowWith reports whether the call runs with this first argument and some others.
func (t Table) MayAllowWith(name string, first uint64) bool {
	for _, r := range t.InEffect(name) {
		rest := r.When
		if len(rest) > 0 && rest[0].Index == 0 {
			if !rest[0].holds(Args{first}) {
				continue
			}
			rest = rest[1:]
		}
		if r.Allows() || len(rest) == 0 {
			return r.Allows()
		}
	}
	return false
}
