package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/hutch/hutch/runtime/job"
)

func TestEventReaderFindsTheResponse(t *testing.T) {
	const (
		working = `{"type":"user","message":{"content":"text"}}` + "\n"
		done    = `{"type":"result","subtype":"success","result":"Done."}`
	)
	tooLong := `{"type":"user","message":"` + strings.Repeat("x", largestText) + "\"}\n"
	ok, late := job.Result{Success: true}, job.Result{Status: job.Timeout, ExitCode: 124, Message: "out of time", Stdout: working}
	for name, c := range map[string]struct {
		printed           string
		step              job.Result
		response, failure string
	}{
		"without a last newline": {working + done, ok, "Done.", ""},
		"among other lines":      {"a warning\n" + done + "\r\n" + working, ok, "Done.", ""},
		"after a line too long":  {tooLong + done, ok, "Done.", ""},
		"not in other text":      {"Usage: claude\n", ok, "", "Claude Code printed no result, but: Usage: claude"},
		"before a timeout":       {done + "\n" + working + working[:20], late, "Done.", "out of time"},
	} {
		events := eventReader{onEvent: func(event) {}}
		for part := range slices.Chunk([]byte(c.printed), 7) {
			_, _ = events.Write(part)
		}
		response, err := events.response(c.step, "")
		if response != c.response || outcomeOf(err, "").Message != c.failure {
			t.Errorf("%s: got %q, %.200v", name, response, err)
		}
	}
}
