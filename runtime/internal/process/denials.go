package process

import (
	"cmp"
	"slices"

	"github.com/hutch/hutch/runtime/job"
)

// MergeDenials returns one sorted list, in which each name stands once.
func MergeDenials(lists ...[]job.Denial) []job.Denial {
	all := slices.Concat(lists...)
	compare := func(a, b job.Denial) int { return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name)) }
	slices.SortFunc(all, compare)
	merged := []job.Denial{}
	for _, denial := range all {
		if last := len(merged) - 1; last >= 0 && compare(merged[last], denial) == 0 {
			merged[last].Count += denial.Count
		} else {
			merged = append(merged, denial)
		}
	}
	return merged
}
