package oci

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/hutch/hutch/seccomp/internal/rule"
)

// parseArgs returns the sets of conditions of which any one makes an entry apply. All of an entry's conditions must
// hold, unless it tests one argument twice: then any will do, as under runc.
func parseArgs(args []arg) ([][]rule.Condition, error) {
	var all []rule.Condition
	var tested [len(rule.Args{})]bool
	repeats := false
	for _, a := range args {
		c, err := parseArg(a)
		if err != nil {
			return nil, err
		}
		all, repeats = append(all, c), repeats || tested[c.Index]
		tested[c.Index] = true
	}
	switch {
	case len(all) == 0:
		return nil, nil
	case repeats:
		return slices.Collect(slices.Chunk(all, 1)), nil
	}
	slices.SortFunc(all, func(a, b rule.Condition) int { return cmp.Compare(a.Index, b.Index) })
	return [][]rule.Condition{all}, nil
}

func parseArg(a arg) (rule.Condition, error) {
	if a.Index >= uint(len(rule.Args{})) {
		return rule.Condition{}, fmt.Errorf("there is no argument %d: index runs from 0 to 5", a.Index)
	}
	index, op := uint8(a.Index), specs.LinuxSeccompOperator(strings.ToUpper(string(a.Op)))
	switch found := slices.Index(operators[:], op); {
	case op == specs.OpEqualTo:
		return rule.Bits(index, math.MaxUint64, a.Value), nil
	case op == specs.OpMaskedEqual && a.Value == 0:
		return rule.Condition{}, fmt.Errorf("%s with value 0 tests nothing: value is the mask, and valueTwo the bits to find", op)
	case op == specs.OpMaskedEqual:
		return rule.Bits(index, a.Value, a.ValueTwo&a.Value), nil
	case found >= 0:
		return rule.Condition{Index: index, Op: rule.Op(found), Value: a.Value}, nil
	}
	known := []string{string(specs.OpEqualTo)}
	for _, name := range operators {
		known = append(known, string(name))
	}
	return rule.Condition{}, unknown("op", string(a.Op), known)
}

// withIntArguments closes a hole in rules for the calls that profiles commonly test. The kernel ignores the upper half
// of an int argument, so a program could pass "any family but 40" with 1<<32 + 40. Equality can ignore that half too;
// before any other comparison, a call that sets it is denied.
func withIntArguments(call string, r rule.Rule) []rule.Rule {
	var rules []rule.Rule
	r.When = slices.Clone(r.When)
	for i, c := range r.When {
		switch {
		case rule.IntArgument(call, c.Index) == "" || c.Value > math.MaxUint32:
		case c.Op != rule.Equal:
			rules = append(rules, rule.New(rule.Denied, rule.Condition{Index: c.Index, Op: rule.Greater, Value: math.MaxUint32}))
		case uint32(c.Mask) != 0:
			r.When[i].Mask &= math.MaxUint32
		}
	}
	return append(rules, r)
}
