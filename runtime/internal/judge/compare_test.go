package judge

import (
	"strings"
	"testing"
)

func TestComparisonAgreesWithOneOfWholeTexts(t *testing.T) {
	plain := map[string]func(string) string{
		"exact":  func(text string) string { return text },
		"tokens": func(text string) string { return strings.Join(strings.Fields(text), " ") },
		"trim": func(text string) string {
			lines := strings.Split(text, "\n")
			for i := range lines {
				lines[i] = strings.TrimRight(lines[i], " \r")
			}
			return strings.TrimRight(strings.Join(lines, "\n"), "\n")
		},
	}
	// Every pair of texts of up to four characters.
	texts := []string{""}
	for i := 0; len(texts[i]) < 4; i++ {
		for _, character := range "ab \n" {
			texts = append(texts, texts[i]+string(character))
		}
	}
	texts = append(texts, "a\r\nb\r\n", "a        \nb", "a         b", "a\n\n\n\n\n\n\nb")
	for mode, normal := range plain {
		for _, expected := range texts {
			for _, printed := range texts {
				for cut := range len(printed) + 1 { // A pipe may break the stream anywhere.
					c := newComparison(mode, expected)
					_, _ = c.Write([]byte(printed[:cut]))
					_, _ = c.Write([]byte(printed[cut:]))
					if c.matches() != (normal(printed) == normal(expected)) {
						t.Fatalf("%s: %q, cut at %d, against %q gave %v", mode, printed, cut, expected, c.matches())
					}
				}
			}
		}
	}
}
