package jobs

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grants"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

func TestEveryPartOfAJobCountsInTheQueue(t *testing.T) {
	t.Setenv("HUTCH_POLICY", "")
	granted, err := grants.New(sandbox.Options{Home: t.TempDir()}, job.Limits{}, nil, netip.AddrPort{})
	if err != nil {
		t.Fatal(err)
	}
	const size = 50_000
	text, cases := strings.Repeat("x", size), []job.Case{{}}
	for name, j := range map[string]job.Job{
		"id":         {ID: text},
		"stdin":      {StdinBase64: []byte(text)},
		"setup":      {Setup: []string{text}},
		"env":        {Env: map[string]string{"A": text}},
		"args":       {Args: []string{text}},
		"empty args": {Args: make([]string, size/16)},
		"answer":     {Cases: []job.Case{{ExpectedStdout: &text}}},
		"checker":    {Cases: cases, Checker: &job.Program{Language: "bash", Code: text}},
		"interactor": {Cases: cases, Interactor: &job.Program{Language: "bash", Code: ":", Files: []job.Input{{Path: "a", ContentBase64: []byte(text)}}}},
	} {
		j.Language, j.Code = "bash", ":"
		r := &Runner{Grants: granted, queue: newQueue(0)}
		r.metrics = newMetrics(nil, r.queue)
		if _, err := r.Enqueue(t.Context(), j); err != nil || r.queue.bytes < size || r.queue.bytes > size+1000 {
			t.Errorf("%s: %d bytes wait, and the error is %v", name, r.queue.bytes, err)
		}
	}
}
