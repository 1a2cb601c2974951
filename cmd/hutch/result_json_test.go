package main

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/hutch/hutch/runtime/job"
)

func TestAResultInPiecesIsWhatTheEncoderWrites(t *testing.T) {
	result := job.NewResult(`"stdout":"","stderr":""`, job.OK)
	result.Cases = []job.Result{job.NewResult(nil, job.OK)}
	for _, text := range []string{"", "<\"\\\n\x00\u2028", strings.Repeat("é€😀", jsonPiece)} {
		result.Stdout, result.Stderr, result.StdoutBase64, result.StderrBase64 = text, "a"+text, []byte(text), []byte(text)
		var got, want bytes.Buffer
		encoder := json.NewEncoder(&want)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode([]job.Result{result}); err != nil {
			t.Fatal(err)
		}
		if err := writeResult(&got, "[", result, "]"); err != nil || got.String() != want.String() {
			t.Errorf("got %.300s (%v), want %.300s", &got, err, &want)
		}
	}
}
