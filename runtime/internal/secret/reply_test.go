package secret

import (
	"encoding/base64"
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
		value := rapid.StringMatching(`[ab]{1,5}`).Draw(t, "value")
		pieces := rapid.SliceOf(rapid.OneOf(rapid.StringMatching(`[ab\n]{0,90}`), rapid.Just(value))).Draw(t, "pieces")
		reply, recorder, placeholder := replyFor(value)
		for _, piece := range pieces {
			_, _ = reply.Write([]byte(piece))
			reply.Close() // It passes on what a flush would.
		}
		reply.Finish()
		body, want, covered := strings.Join(pieces, ""), "", 0
		for at := range len(body) {
			if matches := strings.HasPrefix(body[at:], value); matches && at >= covered {
				want, covered = want+placeholder, at+len(value)
			} else if matches {
				covered = at + len(value)
			} else if at >= covered {
				want += body[at : at+1]
			}
		}
		if recorder.Body.String() != want {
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

func TestAHeaderThatHasTheValueInAnotherCaseIsDropped(t *testing.T) {
	reply, _, _ := replyFor("sk-12345678")
	header := http.Header{"X-Sk-12345678": {"1"}, "Allow": {"SK-12345678"}, "Other": {"2"}}
	if reply.HideHeader(header); len(header) != 1 || header.Get("Other") != "2" {
		t.Errorf("got %v", header)
	}
}

func TestTheSandboxCannotUncoverAValueWithAnotherMatch(t *testing.T) {
	var set Set
	set.Put(job.Secret{Name: "USER", Value: "ci-jobs"}, job.Secret{Name: "KEY", Value: "sk-0123456789abc"})
	basic := func(text string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(text)) }
	shown := func(guess, text string) string {
		exchange, _ := Inject(http.Header{"Authorization": {basic(set.All()[0].Placeholder + ":" + guess)}}, set.All())
		return concealed(exchange.forms(), text)
	}
	if got := shown("", "ci-jobsk-0123456789abc"); strings.Contains(got, "0123") {
		t.Errorf("an overlap shows %q", got)
	}
	if stored := basic("ci-jobs:sk-0123456789abc"); shown("sk-0", stored) != shown("sk-1", stored) || shown("sk-0", stored) == stored {
		t.Errorf("a right guess shows %q, and a wrong one %q", shown("sk-0", stored), shown("sk-1", stored))
	}
}

func TestEachValueIsSpeltOutOnce(t *testing.T) {
	var set Set
	forms := func() []form {
		exchange, _ := Inject(http.Header{}, set.All())
		return exchange.forms()
	}
	set.Put(job.Secret{Name: "KEY", Value: "sk-first/value"})
	if first, again := forms(), forms(); &first[0].text[0] != &again[0].text[0] {
		t.Error("the second request worked the forms out again")
	}
	set.Put(job.Secret{Name: "KEY", Value: "sk-second/value"})
	if got := concealed(forms(), "sk-second%2Fvalue"); got != set.All()[0].Placeholder {
		t.Errorf("a value that replaced another shows as %q", got)
	}
}
