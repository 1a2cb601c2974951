package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAllowEntriesNameOnePort(t *testing.T) {
	for written, want := range map[string]string{
		"https://api.example.test/v1": "api.example.test:443",
		"http://example.test":         "example.test:80",
		"http://[::1]:8080":           "[::1]:8080",
		"http://localhost:4000":       "localhost:4000 127.0.0.1:4000",
	} {
		server, err := parseURL(written, "--base-url")
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(allowEntries(server), " "); got != want {
			t.Errorf("%s gave %s", written, got)
		}
	}
}

func TestShellQuotedStaysText(t *testing.T) {
	const text = "it's \"$(echo ran)\" `echo ran` \\ $HOME\n*"
	if out, err := exec.Command("sh", "-c", "printf %s "+shellQuoted(text)).Output(); err != nil || string(out) != text {
		t.Errorf("got %q, %v", out, err)
	}
}
