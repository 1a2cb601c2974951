package main

import (
	"slices"
	"strings"
	"testing"
)

func TestParseHistory(t *testing.T) {
	said := history{{"user", "hi"}}
	for text, want := range map[string]history{
		`{"version": 1, "response": "", "conversation_history": [{"role": "user", "content": "hi"}]}`: said,
		"\r\n[\r\n {\"role\": \"user\", \"content\": \"hi\"}\r\n]\r\n":                                said,
		"[]":                 {},
		" \n":                {},
		"User: hi\n":         {{"context", "User: hi"}},
		"[10:42] User: {hi}": {{"context", "[10:42] User: {hi}"}},
	} {
		if got, err := parseHistory(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	for text, why := range map[string]string{
		`{"version": 2, "conversation_history": {}}`: "upgrade",
		`{"answer": "42"}`:                           "no conversation_history",
		`[{"content": "hi"}]`:                        "entry 1",
		`[{"role": "user", "content": ["hi"]}]`:      "malformed",
	} {
		if _, err := parseHistory(text); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
