package engine

import (
	"flag"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestCaptureKeepsTheStartAndTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit, pieces := rapid.IntRange(1, 40).Draw(t, "limit"), rapid.SliceOf(rapid.String()).Draw(t, "pieces")
		c, whole := capture{limit: limit}, strings.Join(pieces, "")
		for _, piece := range pieces {
			c.write([]byte(piece))
		}
		want := whole
		if len(whole) > limit {
			want = strings.ToValidUTF8(whole[:limit/2], "") + strings.ToValidUTF8(whole[len(whole)-(limit-limit/2):], "")
		}
		if got := c.take(); got.text != want || got.exact != nil || got.total != int64(len(whole)) || got.truncated != (len(whole) > limit) {
			t.Fatalf("got %+v, want %q", got, want)
		}
	})
}

func TestCaptureKeepsBytesThatAreNoText(t *testing.T) {
	c := capture{limit: 10}
	c.write([]byte("a\xffb"))
	if got := c.take(); !utf8.ValidString(got.text) || string(got.exact) != "a\xffb" {
		t.Errorf("got %+v", got)
	}
}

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
				c := newComparison(mode, expected)
				_, _ = c.Write([]byte(printed))
				if c.matches() != (normal(printed) == normal(expected)) {
					t.Fatalf("%s: %q against %q gave %v", mode, printed, expected, c.matches())
				}
			}
		}
	}
}

func TestAccountsAreAddedOnlyWhereTheyLack(t *testing.T) {
	const root, user = "root:x:0:0", "user:x:1000:1000"
	for file, want := range map[string]string{
		"":                                    "root:x:0:0\nuser:x:1000:1000\n",
		"root:!:0:0:own\nuser:!:1000:5":       "root:!:0:0:own\nuser:!:1000:5\n",
		"root:x:0:0\nnode:x:1000:1000\nodd\n": "root:x:0:0\nuser:x:1000:1000\nnode:x:1000:1000\nodd\n",
		"root:x:0:0\nuser:x:500:500\n":        "root:x:0:0\nuser:x:1000:1000\n",
	} {
		if got := withAccounts(file, root, user); got != want {
			t.Errorf("%q became %q, want %q", file, got, want)
		}
	}
}
