package seccomp

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/seccomp/internal/abi"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

// Summary counts what a profile allows on this architecture, with some arguments at least.
type Summary struct {
	Name           string `json:"name"`
	AllowedCalls   int    `json:"allowed_calls"`
	SocketFamilies int    `json:"socket_families"`
}

// Explanation is a profile as it takes effect here, with hutch's own guards and fallbacks.
type Explanation struct {
	Summary
	// Calls holds every call of this architecture, sorted by name.
	Calls []Call `json:"calls"`
}

// Call holds the rules of one system call in words, such as "allow if family = AF_UNIX". The first that matches
// decides, and the last has no condition.
type Call struct {
	Name  string   `json:"name"`
	Rules []string `json:"rules"`
}

// Difference is a call for which two profiles have different rules.
type Difference struct {
	Name string   `json:"name"`
	From []string `json:"from"`
	To   []string `json:"to"`
}

// Explain says what becomes of each call.
func (p *Profile) Explain() Explanation {
	table := p.guarded(Options{})
	e := Explanation{Summary: Summary{Name: p.name}}
	for _, name := range slices.Sorted(slices.Values(abi.Calls())) {
		if name == "" {
			continue
		}
		e.Calls = append(e.Calls, Call{Name: name, Rules: describe(table, name)})
		if table.MayAllow(name) {
			e.AllowedCalls++
		}
	}
	for family := uint64(unix.AF_UNIX); family < unix.AF_MAX; family++ {
		if table.MayAllowWith("socket", family) {
			e.SocketFamilies++
		}
	}
	return e
}

func describe(table rule.Table, name string) (rules []string) {
	for _, r := range table.InEffect(name) {
		rules = append(rules, r.Describe(name))
	}
	return rules
}

// Diff returns the calls that two profiles treat differently, sorted by name.
func Diff(from, to *Profile) []Difference {
	differences, others := []Difference{}, to.Explain().Calls
	for i, call := range from.Explain().Calls {
		if !slices.Equal(call.Rules, others[i].Rules) {
			differences = append(differences, Difference{Name: call.Name, From: call.Rules, To: others[i].Rules})
		}
	}
	return differences
}
