package process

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
		if got := c.take(); got.Valid != want || got.Exact != nil || got.Total != int64(len(whole)) || got.Truncated != (len(whole) > limit) {
			t.Fatalf("got %+v, want %q", got, want)
		}
	})
}

func TestCaptureKeepsBytesThatAreNoText(t *testing.T) {
	c := capture{limit: 10}
	c.write([]byte("a\xffb"))
	if got := c.take(); !utf8.ValidString(got.Valid) || string(got.Exact) != "a\xffb" {
		t.Errorf("got %+v", got)
	}
}
