package collect

import (
	"bytes"
	"slices"
	"testing"
	"unicode/utf8"
)

func TestTextDoesNotDependOnWherePiecesEnd(t *testing.T) {
	parts := []string{"", "a", "é", "报", "😀", "\x00", "\xff", "\x80", "\xe6\x8a", "\xf0\x9f\x98", "\xed\xa0\x80"}
	for n := range len(parts) * len(parts) * len(parts) {
		content := []byte(parts[n%len(parts)] + parts[n/len(parts)%len(parts)] + parts[n/len(parts)/len(parts)])
		for size := 1; size <= len(content); size++ {
			var check textCheck
			for piece := range slices.Chunk(content, size) {
				check.add(piece)
			}
			if want := utf8.Valid(content) && !bytes.Contains(content, []byte{0}); check.isText() != want {
				t.Fatalf("%q in pieces of %d: text is %v", content, size, !want)
			}
		}
	}
}
