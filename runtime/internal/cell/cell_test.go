package cell

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/hutch/hutch/runtime/job"
)

const started, done = `{"started": 1}` + "\n", `{"done": 1, "exit_code": 3}` + "\n"

func runCell(replies io.Reader, room int64) (Outcome, error) {
	return newDriver(struct {
		io.Reader
		io.Writer
	}{replies, io.Discard}).Run(Request{MaxResults: room}, func() {}, func(*job.Display) {})
}

// repeated is an endless stream of one text.
type repeated struct {
	text string
	at   int
}

func (r *repeated) Read(data []byte) (int, error) {
	n := copy(data, r.text[r.at:])
	r.at = (r.at + n) % len(r.text)
	return n, nil
}

func TestRepliesBecomeAnOutcome(t *testing.T) {
	got, err := runCell(strings.NewReader(`{"display": {"text": "left by the last cell"}}
{"done": 7}
`+started+`{"display": {"text": "a", "is_main_result": true}}
{"denied": "os"}
{"denied": "os"}
{"display": {"png": "b", "is_main_result": true, "figure": {"name": "forged"}}}
{"exception": {"name": "E"}}
`+done), 1<<20)
	want := Outcome{
		Results:   []job.Display{{Text: "a"}, {PNG: "b", IsMainResult: true}},
		Exception: &job.Exception{Name: "E"}, Denied: []job.Denial{{Kind: "import", Name: "os", Count: 2}}, ExitCode: 3,
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestABrokenDriverIsAnError(t *testing.T) {
	for replies, want := range map[string]error{
		"":                             io.EOF,
		started:                        io.EOF,
		started + `{"done": 1`:         io.EOF,
		"hello\n":                      ErrGarbled,
		started + "\x00\xff\n":         ErrGarbled,
		started + "{}\n":               ErrGarbled,
		started + started:              ErrGarbled,
		started + `{"done": 2}` + "\n": ErrGarbled,
		started + `{"done": 1, "exit_code": -1}` + "\n": ErrGarbled,
		started + strings.Repeat("[", 100_000) + "\n":   ErrGarbled,
	} {
		if _, err := runCell(strings.NewReader(replies), 1<<20); !errors.Is(err, want) {
			t.Errorf("%.60q: got %v, want %v", replies, err, want)
		}
	}
}

func TestAHugeReplyIsCountedAndNotKept(t *testing.T) {
	const size = 256 << 20
	huge := io.LimitReader(&repeated{text: strings.Repeat("x", 4096)}, size)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := runCell(io.MultiReader(strings.NewReader(started), huge, strings.NewReader("\n"+done)), 1<<20)
	runtime.ReadMemStats(&after)
	if err != nil || got.Omitted != 1 || got.OmittedBytes != size+1 || got.ExitCode != 3 {
		t.Errorf("got %+v, %v", got, err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/16 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

func TestAFloodOfSmallResultsIsBounded(t *testing.T) {
	got, err := runCell(strings.NewReader(started+strings.Repeat(`{"display": {}}`+"\n", 1000)+done), 10*leastDisplayCost)
	if err != nil || len(got.Results) != 10 || got.Omitted != 990 {
		t.Errorf("kept %d and omitted %d: %v", len(got.Results), got.Omitted, err)
	}
}

func TestDenialsAreBoundedAndReadToTheEnd(t *testing.T) {
	var replies strings.Builder
	for i := range 3 * maxDeniedNames {
		fmt.Fprintf(&replies, `{"denied": "%03d%s"}`+"\n", i, strings.Repeat("é", 500))
	}
	stream := strings.NewReader(replies.String() + "garbage\n" + strings.Repeat("more", 100_000))
	got := Denials(stream)
	if len(got) != maxDeniedNames+1 || got[0].Name != otherNames || got[0].Count != 2*maxDeniedNames || len(got[1].Name) > longestDeniedName {
		t.Errorf("got %d denials, first %+v", len(got), got[:2])
	}
	if stream.Len() > 0 {
		t.Errorf("%d bytes were left, on which the program would wait", stream.Len())
	}
}

func TestClosingEndsTheWaitForASilentDriver(t *testing.T) {
	conn, inside, err := Pipes()
	if err != nil {
		t.Fatal(err)
	}
	defer inside[0].Close()
	defer inside[1].Close()
	go func() {
		_, _ = inside[0].Read(make([]byte, 1))
		_ = conn.Close()
	}()
	// The request is too large for the pipe, so that it is the write that waits.
	if _, err := newDriver(conn).Run(Request{Args: []string{strings.Repeat("x", 1<<20)}}, nil, nil); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func FuzzReplies(f *testing.F) {
	f.Add(started + `{"display": {"text": "a", "json": [1], "is_main_result": true}}` + "\n" + done)
	f.Add(started + `{"denied": "os"}` + "\n" + `{"exception": {"name": "E"}}` + "\n")
	f.Fuzz(func(t *testing.T, replies string) {
		const room = 4 * leastDisplayCost
		got, err := runCell(strings.NewReader(replies), room)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, ErrGarbled) {
			t.Errorf("unknown error %v", err)
		}
		mains := 0
		for _, display := range got.Results {
			if display.IsMainResult {
				mains++
			}
		}
		if len(got.Results) > room/leastDisplayCost || mains > 1 || len(Denials(strings.NewReader(replies))) > maxDeniedNames+1 {
			t.Errorf("kept too much: %+v", got)
		}
	})
}
