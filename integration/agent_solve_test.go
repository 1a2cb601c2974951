package integration

import (
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const (
	madeUpKey = "made-up-key-4f7a1c9e0b"
	// awkwardText would run commands, or be cut, if anything took it for shell or for flags.
	awkwardText = "--help 'single' \"double\" $(touch /tmp/ran) `touch /tmp/ran` $HOME \\n; exit 1 # é\nsecond line"
)

// chatServer is a scripted endpoint for chat completions. Each request gets the next of its replies.
type chatServer struct {
	*countingServer
	mutex    sync.Mutex
	requests []chatRequest
}

type chatRequest struct {
	authorization string
	Model         string
	Tools         []struct{ Function struct{ Name string } }
	Messages      []struct {
		Role, Content string
		ToolCallID    string `json:"tool_call_id"`
		ToolCalls     []struct {
			ID       string
			Function struct{ Arguments string }
		} `json:"tool_calls"`
	}
}

func (r chatRequest) last() string { return r.Messages[len(r.Messages)-1].Content }

// chatReply returns an HTTP status, and the message or the error.
type chatReply func(chatRequest) (int, fields)

func says(text string, calls ...fields) chatReply {
	return func(chatRequest) (int, fields) {
		return http.StatusOK, fields{"role": "assistant", "content": text, "tool_calls": calls}
	}
}

func refusesWith(status int) chatReply {
	return func(r chatRequest) (int, fields) { return status, fields{"message": "refused for " + r.authorization} }
}

func toolCall(id, name, arguments string) fields {
	return fields{"id": id, "type": "function", "function": fields{"name": name, "arguments": arguments}}
}

func serveChat(t *testing.T, replies ...chatReply) *chatServer {
	s := &chatServer{}
	s.countingServer = serveOutside(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		request := chatRequest{authorization: r.Header.Get("Authorization")}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil || r.URL.Path != "/v1/chat/completions" || len(s.requests) == len(replies) {
			t.Errorf("a request that is not in the script: %s, %v", r.URL, err)
			http.NotFound(w, r)
			return
		}
		status, message := replies[len(s.requests)](request)
		s.requests = append(s.requests, request)
		body := fields{"error": message}
		if status == http.StatusOK {
			body = fields{"choices": []fields{{"message": message}}, "usage": fields{"prompt_tokens": 10, "completion_tokens": 1}}
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After-Ms", "1")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, shown(body))
	}))
	return s
}

func (s *chatServer) received() []chatRequest {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.requests
}

func (h *home) solve(s *chatServer, args ...string) *exec.Cmd {
	return h.solveAt(s.URL, args...)
}

func TestAgentSolvesInASession(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	var id string
	execute := func(thought, code string) chatReply {
		return func(r chatRequest) (int, fields) {
			if created, ok := strings.CutPrefix(r.last(), "session_id: "); ok {
				id = created
			}
			return says(thought, toolCall("run", "execute_code", shown(fields{"code": code, "session_id": id})))(r)
		}
	}
	s := serveChat(t,
		refusesWith(http.StatusTooManyRequests),
		says("I need a session.", toolCall("create", "create_sandbox_session", "")),
		execute("I keep a number.", "import os; x = 6; print(os.environ)"),
		refusesWith(http.StatusServiceUnavailable),
		execute("I multiply it.", "x * 7"),
		func(r chatRequest) (int, fields) {
			return http.StatusOK, fields{"content": "It is " + strings.TrimPrefix(r.last(), "result:\n"), "reasoning_content": "Done."}
		},
	)
	agentReport(t, h.solve(s, "--json", "--", awkwardText), 0).expect(t, want{
		"answer":                        "It is 42",
		"trace.0.thought":               "I need a session.",
		"trace.1.observation has":       "PATH",
		"trace.1.observation lacks":     "OPENAI",
		"trace.2.step":                  3,
		"trace.2.action.tool":           "execute_code",
		"trace.2.action.arguments.code": "x * 7",
		"trace.2.observation":           "result:\n42",
		"trace.3.thought":               "Done.\nIt is 42",
		"trace.3.action":                nil,
		"usage.input_tokens":            40,
	})
	first := s.received()[0]
	if first.last() != awkwardText || first.Model != "scripted" || first.authorization != "Bearer "+madeUpKey || len(first.Tools) != 3 {
		t.Errorf("the first request was %+v", first)
	}
}

func TestAgentSolveTellsTheModelWhatWentWrong(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	calls := []struct{ tool, arguments, told string }{
		{"execute_code", `{"code": "print(1)`, "malformed"},
		{"execute_code", `{"cod": "print(1)"}`, `"code"`},
		{"execute_code", `{"code": null}`, "needs code"},
		{"execute_code", `["print(1)"]`, "object"},
		{"run_command", `{"command": "true"}`, "There is no tool"},
		{"execute_code", `{"code": "1 / 0"}`, "ZeroDivisionError"},
		{"destroy_sandbox_session", `{"session_id": "none"}`, "no session"},
	}
	var made []fields
	for _, call := range calls {
		made = append(made, toolCall("", call.tool, call.arguments))
	}
	s := serveChat(t, says("Trying.", made...), says("I gave\tup.\x1b[2J"))
	cmd := h.solve(s, "-")
	cmd.Stdin = strings.NewReader("\ufeffFrom stdin.")
	if out := finish(t, cmd); out.code != 0 || out.stdout != "I gave\tup.\\x1b[2J\n" || !strings.Contains(out.stderr, "step 1: Trying.") {
		t.Fatalf("got %+v", out)
	}
	messages := s.received()[1].Messages
	if messages[1].Content != "From stdin." {
		t.Errorf("the problem arrived as %q", messages[1].Content)
	}
	for i, call := range calls {
		repeated, answer := messages[2].ToolCalls[i], messages[3+i]
		if !strings.Contains(answer.Content, call.told) || repeated.ID == "" || answer.ToolCallID != repeated.ID || !json.Valid([]byte(repeated.Function.Arguments)) {
			t.Errorf("%s was repeated as %+v, and answered with %+v", call.arguments, repeated, answer)
		}
	}
}

func TestAgentSolveGoesOnAfterASessionExpires(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	s := serveChat(t,
		says("", toolCall("1", "create_sandbox_session", "{}")),
		func(r chatRequest) (int, fields) {
			within(patience, func() bool { return len(h.cgroups()) == 0 })
			return says("", toolCall("2", "execute_code", shown(fields{"code": "1", "session_id": strings.TrimPrefix(r.last(), "session_id: ")})))(r)
		},
		says("", toolCall("3", "create_sandbox_session", "{}")),
		says("Done."),
	)
	agentReport(t, h.solve(s, "--json", "--ttl", "2", "--max-sessions", "1", "Wait."), 0).
		expect(t, want{"trace.1.observation has": "expired", "trace.2.observation has": "session_id: ", "answer": "Done."})
}

func TestAgentSolveStops(t *testing.T) {
	t.Parallel()
	again, busy := says("Again.", toolCall("1", "create_sandbox_session", "{}")), refusesWith(http.StatusInternalServerError)
	for name, c := range map[string]struct {
		replies []chatReply
		report  want
	}{
		"at the step limit":   {[]chatReply{again, again}, want{"reason": "step_limit", "message has": "--max-steps", "trace.1.thought": "Again."}},
		"when retries end":    {[]chatReply{again, busy, busy, busy}, want{"reason": "model_error", "message has": "--retries", "trace.0.step": 1}},
		"at once for the key": {[]chatReply{refusesWith(http.StatusUnauthorized)}, want{"message has": "refused for Bearer [key]"}},
		"at an empty reply":   {[]chatReply{says("")}, want{"message has": "nothing"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, s := newHome(t, "python"), serveChat(t, c.replies...)
			c.report["status"] = "failed"
			agentReport(t, h.solve(s, "--json", "--max-steps", "2", "--retries", "2", "Go."), 1).expect(t, c.report)
			if got := len(s.received()); got != len(c.replies) {
				t.Errorf("want %d requests, got %d", len(c.replies), got)
			}
		})
	}
}

func TestAgentSolveCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	s := serveChat(t, says("", toolCall("1", "create_sandbox_session", "{}"), toolCall("2", "execute_code", `{"language": "bash", "code": "sleep 1001"}`)))
	cmd := h.solve(s, "--json", "--timeout", "none", "Wait.")
	var stdout strings.Builder
	cmd.Stdout = &stdout
	check(t, cmd.Start())
	eventually(t, "the job runs", func() bool { return h.isRunning("sleep 1001") })
	check(t, cmd.Process.Signal(syscall.SIGINT))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("it ended with %v", err)
	}
	parseResult(t, stdout.String(), "").expect(t, want{"status": "cancelled", "trace.1.action.tool": "execute_code"})
}
