package integration

import (
	"maps"
	"os"
	"strings"
	"testing"
)

// mcpProcess is one that start_process started.
type mcpProcess struct {
	*mcpClient
	sessionID, id string
}

func (c *mcpClient) process(session, command string) mcpProcess {
	c.t.Helper()
	return mcpProcess{c, session, c.must("start_process", fields{"session_id": session, "command": command}).ProcessID}
}

func (p mcpProcess) with(arguments fields) fields {
	all := fields{"session_id": p.sessionID, "process_id": p.id}
	maps.Copy(all, arguments)
	return all
}

// read waits for as long as the tool does, unless the arguments say otherwise.
func (p mcpProcess) read(arguments fields) toolReply {
	p.t.Helper()
	all := fields{"wait": 1e30}
	maps.Copy(all, arguments)
	return p.call("read_process", p.with(all))
}

func (p mcpProcess) stop() toolReply {
	p.t.Helper()
	return p.must("stop_process", p.with(nil))
}

func (p mcpProcess) expectPrints(stdout string, arguments fields) {
	p.t.Helper()
	p.read(arguments).expect(p.t, want{"status": nil, "exit_code": nil, "running": true, "stdout": stdout})
}

func TestMCPProcessIsReadInPartsAndAnswered(t *testing.T) {
	t.Parallel()
	c := newHome(t, "base").startMCP("--image", "base")
	id := c.session()
	p := c.process(id, `printf 'name? '; read name; touch asked; printf "hello $name \xe2\x82"; read; printf '\xac\xff'; cat >&2; exit 3`)
	p.expectPrints("name? ", nil)
	if quiet := p.read(fields{"wait": 0}); quiet.IsError || quiet.text() != "The process is running.\nThere is no new output." {
		t.Errorf("with nothing new, the model reads %q", quiet.text())
	}
	p.expectPrints("", fields{"wait": 0.2, "until_end": true})
	p.expectPrints("hello you ", fields{"input": "you\n"})
	c.must("run_command", fields{"session_id": id, "command": "test -e asked"})
	p.expectPrints("€\ufffd", fields{"input": "\n"})

	end := p.read(fields{"input": "bye", "close_input": true, "until_end": true})
	end.expect(t, want{"status": "failed", "exit_code": 3, "running": false, "stdout": "", "stderr": "bye"})
	if text := end.text(); !end.IsError || !strings.Contains(text, "has ended") || !strings.Contains(text, "code 3") || !strings.Contains(text, "stderr:\nbye") {
		t.Errorf("at the end, the model reads %q", text)
	}
	p.stop().expect(t, want{"status": "failed", "exit_code": 3, "stderr": ""})

	p = c.process(id, "echo done")
	p.read(fields{"until_end": true}).expect(t, want{"exit_code": 0, "stdout": "done\n"})
	c.must("read_process", p.with(nil))
	c.refuses("read_process", p.with(fields{"input": "late\n"}), "not passed on")
	c.refuses("read_process", c.process(id, "sleep 1000").with(fields{"input": strings.Repeat("x", 1<<20)}), "only a part of the input")
}

func TestMCPProcessOutputIsShortened(t *testing.T) {
	t.Parallel()
	c := newHome(t, "base").startMCP("--image", "base", "--max-text", "1k")
	id := c.session()
	long := c.process(id, "echo first; seq 10000; echo last").read(fields{"until_end": true})
	long.expect(t, want{"truncated": true, "stdout has": "first\n1\n"})
	if text := long.text(); len(long.raw) > 2000 || !strings.Contains(text, "bytes left out") || !strings.HasSuffix(text, "last") || long.at("skipped_bytes") != nil {
		t.Errorf("a long output came as %.3000s", long.raw)
	}
	flood := c.process(id, "yes | head -c 10000000; echo last").read(fields{"until_end": true})
	if skipped, _ := flood.at("skipped_bytes").(float64); skipped < 5e6 || !strings.Contains(flood.text(), "no longer kept") || !strings.HasSuffix(flood.Stdout, "last\n") {
		t.Errorf("a flood came as %.3000s", flood.raw)
	}
}

func TestMCPStopEndsAWholeProcess(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	c := h.startMCP("--image", "base")
	id := c.session()
	bystander := c.process(id, "cat")

	// In both, the first shell dies of TERM at once.
	polite := c.process(id, `(trap 'sleep 0.3; touch tidied; exit' TERM; echo up; while :; do sleep 0.1; done) 2>/dev/null & wait`)
	polite.expectPrints("up\n", nil)
	polite.stop().expect(t, want{"status": "signaled", "exit_code": 143, "running": false})
	c.must("run_command", fields{"session_id": id, "command": "test -e tidied"})

	deaf := c.process(id, `(trap '' TERM; echo up; sleep $((1000 + 1))) & wait`)
	deaf.expectPrints("up\n", nil)
	eventually(t, "it sleeps", func() bool { return h.isRunning("sleep 1001") })
	c.start("read_process", deaf.with(fields{"wait": 50}))
	deaf.stop().expect(t, want{"status": "signaled", "warnings.0 has": "KILL"})
	eventually(t, "it has ended", func() bool { return !h.isRunning("sleep 1001") })

	last := c.process(id, `trap 'echo goodbye; exit 0' TERM; echo up; read`)
	last.expectPrints("up\n", nil)
	last.stop().expect(t, want{"exit_code": 0, "stdout": "goodbye\n"})

	bystander.expectPrints("alive\n", fields{"input": "alive\n"})
}

func TestMCPCancelledReadLosesNothing(t *testing.T) {
	t.Parallel()
	c := newHome(t, "base").startMCP("--image", "base")
	id := c.session()
	p := c.process(id, "read word; echo $word; touch printed; cat")
	call := c.start("read_process", p.with(fields{"input": "kept\n", "wait": 50, "until_end": true}))
	c.must("run_command", fields{"session_id": id, "command": "until test -e printed; do sleep 0.05; done"})
	c.cancel(call)
	p.expectPrints("kept\n", nil)
}

func TestMCPProcessesKeepToTheOperatorsSettings(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	foreign := h.session("--image", "base")
	c := h.startMCP("--image", "base", "--memory", "64m", "--audit-log", "audit.jsonl")
	own := c.session()
	c.process(own, "head -c 200M /dev/zero | tail").read(fields{"until_end": true}).expect(t, want{"status": "out_of_memory"})
	logged, err := os.ReadFile(h.Work + "/audit.jsonl")
	if check(t, err); !strings.Contains(string(logged), "out_of_memory") {
		t.Errorf("the audit log has %s", logged)
	}
	c.refuses("start_process", fields{"session_id": own, "command": "true", "limits": fields{"timeout": 60}}, "malformed")
	for _, id := range []string{foreign, ""} {
		c.refuses("start_process", fields{"session_id": id, "command": "true"}, "no session")
		for _, tool := range []string{"read_process", "stop_process"} {
			c.refuses(tool, fields{"session_id": id, "process_id": "p1"}, "no session")
		}
		for _, tool := range []string{"checkpoint", "rollback"} {
			c.refuses(tool, fields{"session_id": id}, "no session")
		}
	}

	running := c.process(own, "sleep 1000")
	operators := mcpProcess{c, own, strings.TrimSpace(h.must("exec", "--session", own, "--detach", "--keep-stdin", "--", "cat"))}
	c.refuses("read_process", operators.with(nil), `running: `+running.id+` "sleep 1000"`)
	c.refuses("stop_process", operators.with(nil), "no process")

	for _, flags := range [][]string{{"--timeout", "1"}, {"--policy", h.write("policy.json", `{"limits": {"timeout": 1}}`)}} {
		c := h.startMCP(append(flags, "--image", "base")...)
		c.process(c.session(), "sleep 1000").read(fields{"until_end": true}).expect(t, want{"status": "timeout"})
		for _, tool := range c.tools {
			if tool.Name == "start_process" && strings.Contains(tool.Description, "ended after 1s") != (flags[0] == "--timeout") {
				t.Errorf("with %v, the model is told: %s", flags, tool.Description)
			}
			if readOnly := tool.Name == "read_file" || tool.Name == "list_changes" || tool.Name == "get_patch"; tool.Annotations.ReadOnlyHint != readOnly {
				t.Errorf("%s has the wrong readOnlyHint", tool.Name)
			}
		}
	}
}

func TestMCPRemediesNameTools(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	c := h.startMCP("--image", "base")
	id := c.session()
	forgotten := c.process(id, "true")
	forgotten.read(fields{"until_end": true}).expect(t, nil)
	for range 64 {
		c.process(id, "exec cat")
	}
	another := fields{"session_id": id, "command": "true"}
	c.refuses("start_process", another, `at once: end one with stop_process. These are running: p2 "exec cat", p3`)

	c.must("checkpoint", fields{"session_id": id})
	c.must("rollback", fields{"session_id": id})
	c.must("start_process", another)
	c.refuses("read_process", forgotten.with(nil), "that ended: start_process starts another")

	h.must("session", "pause", id)
	c.refuses("start_process", another, "paused: only the user can resume it")
	c.refuses("run_command", another, "paused: only the user can resume it")
	h.must("session", "rm", id)
	c.refuses("start_process", another, "create_sandbox_session makes one")
}
