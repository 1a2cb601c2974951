package secret

import (
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hutch/hutch/runtime/job"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func replyFor(value string) (*Reply, *httptest.ResponseRecorder, string) {
	var set Set
	set.Put(job.Secret{Name: "KEY", Value: value})
	exchange, _ := Inject(http.Header{}, set.All())
	recorder := httptest.NewRecorder()
	return exchange.Reply(recorder), recorder, set.All()[0].Placeholder
}

func TestABodyIsHiddenAlikeInAnyPieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`[ab]{1,12}`).Draw(t, "value")
		pieces := rapid.SliceOf(rapid.OneOf(rapid.StringMatching(`[ab\n]{0,90}`), rapid.Just(value))).Draw(t, "pieces")
		reply, recorder, placeholder := replyFor(value)
		for _, piece := range pieces {
			_, _ = reply.Write([]byte(piece))
			reply.Close() // It passes on what a flush would.
		}
		reply.Finish()
		if want := strings.ReplaceAll(strings.Join(pieces, ""), value, placeholder); recorder.Body.String() != want {
			t.Fatalf("got %q, want %q", recorder.Body, want)
		}
	})
}

func TestWhatIsHeldBackTellsNothingOfTheValue(t *testing.T) {
	passed := func(value, guess string) int {
		reply, recorder, _ := replyFor(value)
		reply.held = []byte(strings.Repeat("x", 200) + guess)
		reply.releaseLines()
		return recorder.Body.Len()
	}
	if right, wrong, longer := passed("sk-12345678", "sk-1"), passed("sk-12345678", "sk-2"), passed("sk-123456789abc", "sk-2"); right != wrong || wrong != longer {
		t.Errorf("%d bytes passed after a right guess, %d after a wrong one, and %d for a longer value", right, wrong, longer)
	}
}

func TestAHeaderThatIsNamedByTheValueIsDropped(t *testing.T) {
	reply, _, _ := replyFor("sk-12345678")
	header := http.Header{"X-Sk-12345678": {"1"}, "Other": {"2"}}
	if reply.HideHeader(header); len(header) != 1 || header.Get("Other") != "2" {
		t.Errorf("got %v", header)
	}
}
