// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import "strings"

// longestWord bounds the work on hostile input; no known name is near it.
const longestWord = 64

// Nearest returns the known name that is fewest edits from word, ignoring letter case, or "" if none is known.
func Nearest(word string, known []string) string {
	word = strings.ToLower(word[:min(len(word), longestWord)])
	best, fewest := "", 0
	for _, name := range known {
		if edits := distance(word, strings.ToLower(name)); best == "" || edits < fewest {
			best, fewest = name, edits
		}
	}
	return best
}

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b string) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			if i == 0 || j == 0 {
				rows[i][j] = i + j
				continue
			}
			substitute := rows[i-1][j-1]
			if a[i-1] != b[j-1] {
				substitute++
			}
			rows[i][j] = min(substitute, rows[i-1][j]+1, rows[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				rows[i][j] = min(rows[i][j], rows[i-2][j-2]+1)
			}
		}
	}
	return rows[len(a)][len(b)]
}
