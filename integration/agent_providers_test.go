package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
)

// provider scripts a model that makes two calls in each of two replies and then answers, behind one provider's rules.
type provider struct {
	path string
	// replies are bodies in the provider's shape. CALL1 to CALL4 stand for arguments.
	replies []string
	// refuse returns a status and a body for a request that breaks a rule, given what the model has said so far.
	refuse func(request result, said []result) (status int, body string)
	// thought is the first reply's, in the trace.
	thought string
}

func chatBody(message string) string {
	return `{"choices": [{"message": {"role": "assistant", ` + message + `}}], "usage": {"prompt_tokens": 10, "completion_tokens": 1}}`
}

// chatReplies returns a provider's script. In the fields beside the calls and beside the first call, # is the reply's number.
func chatReplies(besideCalls, inFirstCall, answer string) (replies []string) {
	call := func(n int, extra string) string {
		return fmt.Sprintf(`{"id": "call0000%d", "type": "function", %s"function": {"name": "execute_code", "arguments": CALL%[1]d}}`, n, extra)
	}
	for n := 1; n <= 2; n++ {
		reply := chatBody(besideCalls + `, "tool_calls": [` + call(2*n-1, inFirstCall) + `, ` + call(2*n, "") + `]`)
		replies = append(replies, strings.ReplaceAll(reply, "#", fmt.Sprint(n)))
	}
	return append(replies, chatBody(answer))
}

// dropped reports whether a field of the model's messages has failed to come back as it was.
func dropped(request result, said []result, field string) bool {
	for i, reply := range said {
		const opening, perReply = 2, 3
		if shown(request.at(fmt.Sprintf("messages.%d.%s", opening+i*perReply, field))) != shown(reply.at("choices.0.message."+field)) {
			return true
		}
	}
	return false
}

func openAIError(message string) string {
	return shown(fields{"error": fields{"message": message, "type": "invalid_request_error", "code": nil}})
}

func gemini() provider {
	return provider{
		path:    "/v1/chat/completions",
		replies: chatReplies(`"content": null`, `"extra_content": {"google": {"thought_signature": "c2ln+/#=="}}, `, `"content": "It is 42."`),
		refuse: func(request result, said []result) (int, string) {
			message := ""
			switch {
			case strings.Contains(shown(request.at("tools")), `"type":[`):
				message = `Unknown name "type": Proto field is not repeating, cannot start list.`
			case dropped(request, said, "tool_calls.0.extra_content.google.thought_signature"):
				message = "Function call is missing a thought_signature in functionCall parts."
			default:
				return 0, ""
			}
			return http.StatusBadRequest, shown([]fields{{"error": fields{"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}})
		},
	}
}

func deepSeek() provider {
	replies := chatReplies(`"content": "", "reasoning_content": "Thought #."`, "", `"content": "It is 42.", "reasoning_content": "Done."`)
	replies[1] = strings.Replace(replies[1], "Thought 2.", "", 1) // Even an empty one must come back.
	return provider{
		path: "/v1/chat/completions", replies: replies, thought: "Thought 1.",
		refuse: func(request result, said []result) (int, string) {
			if dropped(request, said, "reasoning_content") {
				return http.StatusBadRequest, openAIError("The `reasoning_content` in the thinking mode must be passed back to the API.")
			}
			return 0, ""
		},
	}
}

// mistral writes its content in parts, and refuses every field that it does not know.
func mistral() provider {
	const thinking = `{"type": "thinking", "thinking": [{"type": "text", "text": "Thought #."}]}`
	return provider{
		path: "/v1/chat/completions", thought: "Thought 1.\nI compute.",
		replies: chatReplies(`"content": [`+thinking+`, {"type": "text", "text": "I compute."}]`, "",
			`"content": [`+thinking+`, {"type": "text", "text": "It is"}, {"type": "reference", "reference_ids": [1]}, {"type": "text", "text": " 42."}]`),
		refuse: func(request result, _ []result) (int, string) {
			known := strings.Fields("model messages tools role content tool_calls tool_call_id")
			var whole any
			_ = json.Unmarshal([]byte(request.raw), &whole)
			for _, object := range append([]any{whole}, request.at("messages").([]any)...) {
				for name := range object.(map[string]any) {
					if !slices.Contains(known, name) {
						detail := []fields{{"type": "extra_forbidden", "loc": []string{"body", name}, "msg": "Extra inputs are not permitted"}}
						return http.StatusUnprocessableEntity, shown(fields{"object": "error", "message": fields{"detail": detail}})
					}
				}
			}
			return 0, ""
		},
	}
}

const toolsNeedResponses = "Function tools with reasoning_effort are not supported for scripted in /v1/chat/completions. " +
	"To use function tools, use /v1/responses or set reasoning_effort to 'none'."

func responsesBody(items string) string {
	return `{"status": "completed", "error": null, "output": [` + items + `], "usage": {"input_tokens": 10, "output_tokens": 1}}`
}

func openAI() provider {
	message := func(phase, text string) string {
		return `{"type": "message", "id": "msg_#", "role": "assistant", "phase": "` + phase + `", "content": [{"type": "output_text", "text": "` + text + `", "annotations": []}]}`
	}
	call := func(n int) string {
		return fmt.Sprintf(`{"type": "function_call", "id": "fc_%d", "call_id": "call0000%[1]d", "name": "execute_code", "arguments": CALL%[1]d}`, n)
	}
	const reasoning = `{"type": "reasoning", "id": "rs_#", "summary": [{"type": "summary_text", "text": "Thought #."}], "encrypted_content": "gAAAA#"}`
	p := provider{path: "/v1/responses", thought: "Thought 1.\nI compute.", refuse: refuseAsResponses}
	for n := 1; n <= 2; n++ {
		items := strings.Join([]string{reasoning, message("commentary", "I compute."), call(2*n - 1), call(2 * n)}, ", ")
		p.replies = append(p.replies, responsesBody(strings.ReplaceAll(items, "#", fmt.Sprint(n))))
	}
	p.replies = append(p.replies, responsesBody(message("final_answer", "It is 42.")))
	return p
}

func refuseAsResponses(request result, said []result) (int, string) {
	switch {
	case request.at("messages") != nil:
		return http.StatusBadRequest, openAIError(toolsNeedResponses)
	case request.at("tools.0.name") == nil:
		return http.StatusBadRequest, openAIError("Missing required parameter: 'tools[0].name'.")
	case request.at("store") != false, request.at("tools.0.strict") != false:
		return http.StatusBadRequest, openAIError("OpenAI would take this, but would store it or make every argument required.")
	}
	input := shown(request.at("input"))
	for _, reply := range said {
		for _, item := range reply.at("output").([]any) {
			item := item.(map[string]any)
			if !strings.Contains(input, shown(item)) {
				return http.StatusNotFound, openAIError(fmt.Sprintf("Item with id '%s' not found. Items are not persisted when `store` is set to false.", item["id"]))
			}
			if id, isCall := item["call_id"].(string); isCall && !strings.Contains(input, `{"call_id":"`+id+`","output":`) {
				return http.StatusBadRequest, openAIError("No tool output found for function call " + id + ".")
			}
		}
	}
	return 0, ""
}

// serve starts the provider's server. With forget, it loses a field from each request, as a client that rebuilds messages does.
func (p provider) serve(t *testing.T, forget string) (url string, lastRequest func() string) {
	var mutex sync.Mutex
	var said []result
	var last string
	s := serveOutside(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		body, _ := io.ReadAll(r.Body)
		if last = string(body); forget != "" {
			last = strings.ReplaceAll(last, `"`+forget+`"`, `"forgotten"`)
		}
		w.Header().Set("Content-Type", "application/json")
		if status, refusal := p.refuse(parseResult(t, last, ""), said); status != 0 {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, refusal)
			return
		}
		if r.URL.Path != p.path || r.Header.Get("Authorization") != "Bearer "+madeUpKey || len(said) == len(p.replies) {
			http.NotFound(w, r)
			return
		}
		reply := p.replies[len(said)]
		for n := 1; n <= 4; n++ {
			reply = strings.Replace(reply, fmt.Sprint("CALL", n), shown(shown(fields{"code": fmt.Sprintf("%d * 1001", n)})), 1)
		}
		said = append(said, parseResult(t, reply, ""))
		_, _ = io.WriteString(w, reply)
	}))
	return s.URL, func() string {
		mutex.Lock()
		defer mutex.Unlock()
		return last
	}
}

func (h *home) solveAt(url string, args ...string) *exec.Cmd {
	env := []string{"OPENAI_API_KEY=" + madeUpKey, "OPENAI_BASE_URL=" + url + "/v1", "OPENAI_MODEL=scripted"}
	return h.agent(env, append([]string{"solve", "--image", "python"}, args...)...)
}

func TestAgentSolveKeepsEachProvidersRules(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		provider
		flags []string
		// Without the field needed, the server refuses in these words.
		needed, words string
	}{
		"Gemini":   {gemini(), nil, "thought_signature", "(Function call is missing a thought_signature in functionCall parts.)"},
		"DeepSeek": {deepSeek(), nil, "reasoning_content", "must be passed back"},
		"Mistral":  {mistral(), nil, "tool_call_id", `"loc":["body","forgotten"],"msg":"Extra inputs are not permitted"`},
		"OpenAI":   {openAI(), []string{"--api", "responses"}, "encrypted_content", "404 (Item with id 'rs_1' not found."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, args := newHome(t, "python"), append(c.flags, "--json", "Compute.")
			url, lastRequest := c.serve(t, "")
			agentReport(t, h.solveAt(url, args...), 0).expect(t, want{
				"answer": "It is 42.", "trace.0.thought": c.thought, "trace.3.step": 2, "trace.3.observation": "result:\n4004",
				"usage": fields{"input_tokens": 30, "output_tokens": 3},
			})
			for _, text := range []string{"Compute.", "by running code", `result:\n1001`, `result:\n4004`} {
				if !strings.Contains(lastRequest(), text) {
					t.Errorf("the model was not told %q in %s", text, lastRequest())
				}
			}
			url, _ = c.serve(t, c.needed)
			agentReport(t, h.solveAt(url, args...), 1).expect(t, want{"status": "failed", "reason": "model_error", "message has": c.words})
		})
	}
}

func TestAgentSolveNamesTheAPIToUse(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	url, _ := openAI().serve(t, "")
	agentReport(t, h.solveAt(url, "--json", "Go."), 1).expect(t, want{"status": "failed", "message has": toolsNeedResponses + "): pass --api responses"})
	agentReport(t, h.solveAt(url, "--json", "--api", "completions", "Go."), 125).expect(t, want{"status": "invalid_job", "message has": "chat or responses"})
}

func TestAgentSolveAsksNoModelWithoutItsImage(t *testing.T) {
	t.Parallel()
	s := serveChat(t)
	agentReport(t, newHome(t).solve(s, "--json", "--image", "absent", "Go."), 125).expect(t, want{"status": "invalid_job", "message has": "not installed"})
	s.expectUnreached(t)
}

func TestAgentSolveShowsTheServersWords(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		api      string
		status   int
		body     string
		message  string
		requests int
	}{
		"in an array":     {"chat", 400, `[{"error": {"code": 400, "message": "API key not valid."}}]`, "400 (API key not valid.): check $OPENAI_API_KEY", 1},
		"in a string":     {"chat", 400, `{"code": "Client specified an invalid argument", "error": "No such model."}`, "400 (No such model.)", 1},
		"at the top":      {"chat", 400, `{"object": "error", "message": "Too long.", "code": 400}`, "400 (Too long.)", 1},
		"as detail":       {"chat", 404, `{"detail": "No such route"}`, "404 (No such route)", 1},
		"as text":         {"chat", 502, "<h1>No\r\nupstream</h1>\r\n", "502 (<h1>No upstream</h1>)", 2},
		"or else its own": {"chat", 403, "", "403 (Forbidden)", 1},
		"cut, but no key": {"chat", 401, shown(fields{"error": strings.Repeat("x", 1990) + madeUpKey + strings.Repeat("y", 1e5)}), "x[key]yyyyy): check", 1},
		"in a 200":        {"chat", 200, `{"error": {"code": 402, "message": "No credit."}}`, "402 (No credit.)", 1},
		"in a 200, passed on": {
			"chat", 200, `{"error": {"code": 429, "message": "Provider returned error", "metadata": {"raw": "Slow down."}}}`,
			"429 (Provider returned error: Slow down.)", 2,
		},
		"in a choice": {
			"chat", 200, `{"choices": [{"message": {"content": "It is"}, "finish_reason": "error", "error": {"code": 502, "message": "Gone."}}]}`,
			"502 (Gone.)", 2,
		},
		"at the top of a 200":  {"chat", 200, `{"message": "No such deployment."}`, "200 (No such deployment.)", 1},
		"in a page":            {"responses", 200, "<title>Log in</title>", "200 (<title>Log in</title>): check", 1},
		"in a failed response": {"responses", 200, `{"status": "failed", "error": {"code": "invalid_prompt", "message": "Flagged."}, "output": []}`, "(Flagged.)", 1},
		"for a cut response":   {"responses", 200, `{"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}, "output": []}`, "short (max_output_tokens)", 1},
		"for a cut message":    {"chat", 200, `{"choices": [{"message": {"content": "It is"}, "finish_reason": "length"}]}`, "short (length)", 1},
		"for a refusal":        {"responses", 200, responsesBody(`{"type": "message", "content": [{"type": "refusal", "refusal": "I will not."}]}`), "refused: I will not.", 1},
		"for a broken call":    {"chat", 200, chatBody(`"tool_calls": [null]`), `"tool_calls": [null]`, 1},
		"for no message":       {"chat", 200, `{"choices": [{"message": null}]}`, "nothing", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requests := make(chan struct{}, 10)
			s := serveOutside(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				requests <- struct{}{}
				w.Header().Set("Retry-After-Ms", "1")
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			agentReport(t, newHome(t, "python").solveAt(s.URL, "--json", "--api", c.api, "--retries", "1", "Go."), 1).
				expect(t, want{"status": "failed", "reason": "model_error", "message has": c.message})
			if len(requests) != c.requests {
				t.Errorf("want %d requests, got %d", c.requests, len(requests))
			}
		})
	}
}
