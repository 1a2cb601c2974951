package integration

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"
)

func TestAgentCodeKeepsItsKeyOutside(t *testing.T) {
	t.Parallel()
	needClaudeImage(t)
	h, s := newHome(t, "base"), serveClaude(t)
	secure := serveSecretly(h, s.Config.Handler)
	s.play(textBlock("Over TLS."))
	report := agentReport(t, h.code(s, append(secure.trusted, "--image", claudeImage, "--keep", "--base-url", secure.URL, "Speak.")...), 0)
	report.expect(t, want{"response": "Over TLS."})
	sandbox, resume := h.keptIDs(report)
	h.killSupervisor(sandbox)
	s.play(textBlock("After a restart."))
	agentReport(t, h.code(s, append(resume, "--base-url", secure.URL, "Again.")...), 0).expect(t, want{"response": "After a restart."})

	// This stand-in answers with the key that it was given, in a form that nothing masks.
	teller := h.write("claude", "#!/bin/sh\n"+`printf '{"type": "result", "result": "%s"}\n' "$(base64 -w0 <&3)"`)
	check(t, os.Chmod(teller, 0o755))
	given := func(flags ...string) string {
		report := agentReport(t, h.code(s, append(flags, "--image", "base", "--mount", teller+":/usr/local/bin/claude", "Tell.")...), 0)
		key, err := base64.StdEncoding.DecodeString(report.at("response").(string))
		check(t, err)
		return strings.TrimSpace(string(key))
	}
	if key, local := given(), given("--base-url", "http://localhost:4000"); !strings.HasPrefix(key, "hutch-secret-") || local != key {
		t.Errorf("Claude Code was given %q, and for localhost %q", key, local)
	}
	if key := given("--key-inside", "--base-url", "http://gateway.invalid"); key != madeUpKey {
		t.Errorf("with --key-inside, Claude Code was given %q", key)
	}
	agentReport(t, h.code(s, "--base-url", "http://gateway.invalid", "Tell."), 125).expect(t, want{"status": "invalid_job", "message has": "--key-inside"})
}
