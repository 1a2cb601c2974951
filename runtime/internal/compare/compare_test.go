package compare

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/hutch/hutch/runtime/job"
)

// differenceOf also checks that it does not matter where a pipe breaks the streams.
func differenceOf(t *testing.T, rule Rule, output, expected string) *job.Difference {
	t.Helper()
	whole, err := Streams(rule, strings.NewReader(output), strings.NewReader(expected))
	inBytes, _ := Streams(rule, iotest.OneByteReader(strings.NewReader(output)), iotest.OneByteReader(strings.NewReader(expected)))
	if err != nil || (whole == nil) != (inBytes == nil) || whole != nil && *whole != *inBytes {
		t.Fatalf("%s: %.80q against %.80q gave %+v (%v), but byte by byte %+v", rule.Mode, output, expected, whole, err, inBytes)
	}
	return whole
}

func TestStreamsAgreeWithAComparisonOfWholeTexts(t *testing.T) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	plain := map[string]func(string) string{
		"exact": func(text string) string { return text }, "tokens": words, "float": words,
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
				if found := differenceOf(t, Rule{Mode: mode}, printed, expected); (found == nil) != (normal(printed) == normal(expected)) {
					t.Fatalf("%s: %q against %q gave %+v", mode, printed, expected, found)
				}
			}
		}
	}
}

func TestNumbersMayDifferByTheTolerance(t *testing.T) {
	long := "0." + strings.Repeat("3", 2*longestWord)
	for matches, pairs := range map[bool][][2]string{
		true: {
			{"0.500001", "0.5"},
			{"1000000001", "1e9"},
			{"-0.0", "0"},
			{"+.5", "5E-1"},
			{"1e-7", "-1e-7"},
			{"x 1.0 y", "x\n1 y\n"},
			{"nan", "nan"},
			{"1", "1.0000001"},
			{long, long},
			{"0.3333333333333333333333333333333333333", "0.333333"},
		},
		false: {
			{"0.5000011", "0.5"},
			{"1000001001", "1e9"},
			{"nan", "0.5"},
			{"0.5", "nan"},
			{"inf", "1e308"},
			{"1e999", "1e998"},
			{"5", "inf"},
			{"0x1p0", "1"},
			{"1_0", "10"},
			{"1,0", "1"},
			{"x1.0", "x1"},
			{"1 2", "1"},
			{"", "0"},
			{"Yes", "YES"},
			{"1" + long[2:], "1"},
			{"x" + strings.Repeat("0", 2*longestWord) + "1.0", "x" + strings.Repeat("0", 2*longestWord) + "1"},
		},
	} {
		for _, pair := range pairs {
			if found := differenceOf(t, Rule{Mode: "float"}, pair[0], pair[1]); (found == nil) != matches {
				t.Errorf("%.40q against %.40q gave %+v", pair[0], pair[1], found)
			}
		}
	}
	if differenceOf(t, Rule{"float", new(0.0)}, "1.0 2.0000001", "1 2").Column != 5 || differenceOf(t, Rule{"float", new(0.1)}, "109", "100") != nil {
		t.Error("the tolerance that was given was not used")
	}
}

func TestADifferenceIsTheFirstPlace(t *testing.T) {
	many := strings.Repeat("1 2\n", 50_000)
	for _, c := range []struct {
		mode, output, expected string
		want                   job.Difference
	}{
		{"trim", "a \nb cx d\n", "a\nb cy d\n", job.Difference{Line: 2, Column: 3, Expected: "cy d", Actual: "cx d"}},
		{"trim", "a  b", "a b", job.Difference{Line: 1, Column: 3, Expected: "b", Actual: " b"}},
		{"trim", "a\n", "a\nb\n", job.Difference{Line: 2, Column: 1, Expected: "b"}},
		{"trim", many + "3", many + "4", job.Difference{Line: 50_001, Column: 1, Expected: "4", Actual: "3"}},
		{"exact", "a", "a\n", job.Difference{Line: 1, Column: 1, Expected: "a\n", Actual: "a"}},
		{"tokens", "1\n\n 25 3", "1 26 3", job.Difference{Line: 3, Column: 2, Expected: "26", Actual: "25"}},
		{"tokens", "1 2", "1", job.Difference{Line: 1, Column: 3, Actual: "2"}},
		{"float", "1.0 \xff", "1 2", job.Difference{Line: 1, Column: 5, Expected: "2", Actual: "\uFFFD"}},
	} {
		if found := differenceOf(t, Rule{Mode: c.mode}, c.output, c.expected); found == nil || *found != c.want {
			t.Errorf("%s: %.40q against %.40q gave %+v", c.mode, c.output, c.expected, found)
		}
	}
}

func TestAnAnswerThatCannotBeReadIsNoMatch(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("a"), iotest.ErrReader(io.ErrClosedPipe))
	if _, err := Streams(Rule{Mode: "trim"}, strings.NewReader("a"), broken); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("the error is %v", err)
	}
}
