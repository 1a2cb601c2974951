package integration

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func (h *home) code(s *claudeServer, args ...string) *exec.Cmd {
	return h.codeForPeople(s, append([]string{"--json"}, args...)...)
}

func (h *home) codeForPeople(s *claudeServer, args ...string) *exec.Cmd {
	env := []string{"ANTHROPIC_API_KEY=" + madeUpKey, "ANTHROPIC_BASE_URL=" + s.URL}
	return h.agent(env, append([]string{"code"}, args...)...)
}

// keptIDs returns the flags that resume a report's conversation, and removes its sandbox when the test ends.
func (h *home) keptIDs(report result) (sandbox string, resume []string) {
	h.t.Helper()
	sandbox, _ = report.at("sandbox_id").(string)
	if sandbox == "" {
		h.t.Fatalf("no sandbox_id in %s", report)
	}
	h.t.Cleanup(func() { h.call("session", "rm", sandbox) })
	return sandbox, []string{"--sandbox-id", sandbox, "--session-id", report.SessionID}
}

func TestAgentCodeWritesAFileAndResumes(t *testing.T) {
	t.Parallel()
	needClaudeImage(t)
	h, s := newHome(t), serveClaude(t)
	other := serveOutside(t, packageHandler(t))

	s.play(
		toolBlock("Write", fields{"file_path": "/home/user/hello.txt", "content": awkwardText}),
		toolBlock("Bash", fields{"command": `printf '\0' >binary; env; cat /proc/*/cmdline | tr '\0' ' '; curl ` + other.URL}),
		textBlock("I wrote it."),
	)
	first := agentReport(t, h.code(s, "--image", claudeImage, "--keep", "--audit-log", "audit.log", "--setup", "echo set up >ready", "--", awkwardText), 0)
	sandbox, resume := h.keptIDs(first)
	first.expect(t, want{
		"response":             "I wrote it.",
		"changes":              fields{"binary": "added", "hello.txt": "added"},
		"files.1.content":      awkwardText,
		"denied":               []fields{{"kind": "host", "name": other.address(), "count": 1}},
		"conversation_history": []fields{{"role": "user", "content": awkwardText}, {"role": "assistant", "content": "I wrote it."}},
	})
	other.expectUnreached(t)
	if stored := h.must("workspace", "cat", first.Files[0].WorkspaceRef); stored != "\x00" {
		t.Errorf("the workspace holds %q", stored)
	}
	if s.count(awkwardText) != 2 || s.count("--output-format") == 0 || s.count("CLAUDE_CONFIG_DIR=") == 0 {
		t.Errorf("the model did not see the prompt, its own file, the command lines and the variables")
	}
	h.must("exec", "--session", sandbox, "--", "sh", "-c", "test -e ready && ! test -e /tmp/ran")
	h.expectNoKey(sandbox)

	s.play(toolBlock("Bash", fields{"command": "echo more >>ready"}), textBlock("I added to it."))
	second := agentReport(t, h.code(s, append(resume, "--keep", "Add to it.")...), 0)
	second.expect(t, want{
		"changes": fields{"ready": "modified"}, "session_id": first.SessionID, "sandbox_id": sandbox,
		"conversation_history.0.content": awkwardText, "conversation_history.3.content": "I added to it.",
	})
	if s.count("I wrote it.") != 1 {
		t.Errorf("the resumed conversation has the first response %d times", s.count("I wrote it."))
	}

	unknown := []string{"--sandbox-id", sandbox, "--session-id", "00000000-0000-4000-8000-000000000000", "Go on."}
	agentReport(t, h.code(s, unknown...), 125).expect(t, want{"status": "invalid_job", "reason": "conversation_unknown", "sandbox_id": sandbox})

	s.play(textBlock("Goodbye."))
	agentReport(t, h.code(s, append(resume, "That is all.")...), 0).expect(t, want{"response": "Goodbye.", "changes": fields{}, "sandbox_id": nil})
	h.checkNothingLeft()
}

// expectNoKey looks in the session's files, in what hutch stores, and in the processes that remain.
func (h *home) expectNoKey(sandbox string) {
	h.t.Helper()
	h.run(fields{"session_id": sandbox, "command": []string{"grep", "-rlD", "skip", "-f", "-", "/tmp", "/home"}, "stdin": madeUpKey}).
		expect(h.t, want{"status": "failed", "exit_code": 1, "stdout": ""})
	// A session's disk was searched from inside.
	if found := succeed(h.t, exec.Command("find", h.Base, "-type", "f", "-size", "-100M", "-exec", "grep", "-q", madeUpKey, "{}", ";", "-print")); found != "" {
		h.t.Errorf("the key is stored in %s", found)
	}
	for _, process := range h.processes() {
		if strings.Contains(process+contentOf("/proc/"+strings.Fields(process)[1]+"/environ"), madeUpKey) {
			h.t.Errorf("the key is held by %s", process)
		}
	}
}

func TestAgentCodeGoesOnFromTheHistoryOfAnExpiredSandbox(t *testing.T) {
	t.Parallel()
	needClaudeImage(t)
	h, s := newHome(t), serveClaude(t)
	s.play(textBlock("Noted."))
	first := agentReport(t, h.code(s, "--image", claudeImage, "--keep", "--", awkwardText), 0)
	sandbox, resume := h.keptIDs(first)

	s.play()
	agentReport(t, h.code(s, append(resume, "--keep", "--ttl", "1ms", "Go on.")...), 125)
	eventually(t, "the sandbox has expired", func() bool { return len(h.processes()) == 0 })
	agentReport(t, h.code(s, append(resume, "--keep", "Go on.")...), 125).
		expect(t, want{"status": "invalid_job", "reason": "session_expired", "message has": "--history", "sandbox_id": sandbox})

	s.play(toolBlock("Bash", fields{"command": "test -e /tmp/ran || echo fixed >>notes.txt"}), textBlock("I remember."))
	h.write("project/notes.txt", "broken\n")
	agentReport(t, h.code(s, "--image", claudeImage, "--user", "root", "--workdir", "/work", "--copy", "project:.", "--patch", "fix.patch",
		"--history", h.write("first.json", "\ufeff"+first.raw), "What did I say?"), 0).
		expect(t, want{
			"files.0.path": "/work/notes.txt", "sandbox_id": nil, "session_id lacks": first.SessionID,
			"conversation_history.1.content": "Noted.", "conversation_history.2.content": "What did I say?",
		})
	if s.count(awkwardText) != 1 || s.count("Noted.") != 1 {
		t.Error("the model did not get the history")
	}
	if patch := contentOf(h.Work + "/fix.patch"); !strings.Contains(patch, "\n broken\n+fixed\n") {
		t.Errorf("the patch is %q", patch)
	}
}

func TestAgentCodeInstallsThePackageAndKeepsTheSandboxAfterAnError(t *testing.T) {
	t.Parallel()
	h, s := newHome(t, "javascript"), serveClaude(t)
	claudeTarballs(t)
	s.play(toolBlock("Write", fields{"file_path": "/home/user/half.txt", "content": "half"}), refusalBlock())
	failed := agentReport(t, h.code(s, "--image", "javascript", "--npm-registry", s.URL+"/npm", "--keep", "Write two files."), 1)
	_, resume := h.keptIDs(failed)
	failed.expect(t, want{"status": "failed", "reason": "agent_error", "message has": "refused for hutch-secret-ANTHROPIC_API_KEY", "changes": fields{"half.txt": "added"}})

	s.play(toolBlock("Bash", fields{"command": "true"}), toolBlock("Bash", fields{"command": "true"}))
	agentReport(t, h.code(s, append(resume, "--max-turns", "1", "Try again.")...), 1).
		expect(t, want{"status": "failed", "reason": "step_limit", "sandbox_id": nil, "conversation_history.1.content": "Try again."})
	h.checkNothingLeft()
}

func TestAgentCodeLeavesNothingWhenStopped(t *testing.T) {
	t.Parallel()
	needClaudeImage(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		h, s := newHome(t), serveClaude(t)
		s.play(toolBlock("Bash", fields{"command": "tail -f /dev/null $((1000 + 1))"}))
		cmd := h.code(s, "--image", claudeImage, "Wait.")
		check(t, cmd.Start())
		eventually(t, "the agent's command runs", func() bool { return h.isRunning("/dev/null 1001") })
		check(t, cmd.Process.Signal(signal))
		_ = cmd.Wait()
		h.checkNothingLeft()
	}
}

func TestAgentCodeRefusals(t *testing.T) {
	t.Parallel()
	h, s := newHome(t, "base"), serveClaude(t)
	const conversation = "00000000-0000-4000-8000-000000000000"
	for why, args := range map[string][]string{
		"stored in the sandbox":   {"--session-id", conversation, "Go."},
		"not a conversation's id": {"--sandbox-id", "any", "--session-id", "../../etc", "Go."},
		"pass the last report":    {"--sandbox-id", "0123456789ab", "Go."},
		"prompt is empty":         {" \n"},
		"history is malformed":    {"--history", h.write("cut.json", `[{"role": "user"`), "Go."},
		"check the path":          {"--history", "absent.json", "Go."},
		"no model takes":          {"--history", "/dev/zero", "Go."},
		"must start with http":    {"--base-url", s.address(), "Go."},
		"neither claude nor npm":  {"--image", "base", "--npm-registry", s.URL + "/npm", "Go."},
	} {
		agentReport(t, h.code(s, args...), 125).expect(t, want{"status": "invalid_job", "message has": why})
	}
	agentReport(t, h.agent(nil, "code", "--json", "--base-url", s.URL, "Go."), 125).
		expect(t, want{"status": "invalid_job", "message has": "ANTHROPIC_API_KEY"})
	for id, why := range map[string]string{"": "--sandbox-id is empty", "0123456789ab": "pass the last report"} {
		out := finish(t, h.codeForPeople(s, "--image", "base", "--sandbox-id", id, "Go."))
		if out.code != 125 || !strings.Contains(out.stderr, why) || strings.Contains(out.stderr, "to go on: ") {
			t.Errorf("--sandbox-id %q gave %+v", id, out)
		}
	}
	s.expectUnreached(t)

	needClaudeImage(t)
	agentReport(t, h.code(s, "--image", claudeImage, "--setup", "echo no such package >&2; exit 3", "Go."), 1).
		expect(t, want{"status": "setup_error", "message has": "\nno such package", "sandbox_id": nil})
}
