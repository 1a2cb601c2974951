package integration

import (
	"bytes"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestMCPListsToolsKeepsAVariableAndSendsAPlot(t *testing.T) {
	t.Parallel()
	c := newHome(t, "python-data").startMCP("--image", "python-data", "--timeout", patience.String())
	var names []string
	for _, tool := range c.tools {
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	const all = "checkpoint create_sandbox_session destroy_sandbox_session edit_file execute_code get_patch list_changes read_file read_process " +
		"rollback run_command start_process stop_process write_file"
	if got := strings.Join(names, " "); got != all {
		t.Errorf("the tools are %s", got)
	}

	id := c.session()
	execute := func(code string) toolReply { return c.call("execute_code", fields{"session_id": id, "code": code}) }
	execute("x = 20").expect(t, want{"session_id": id})
	sum := execute("print('seen'); x + 22")
	sum.expect(t, want{"stdout": "seen\n", "text": "42"})
	if sum.text() != "stdout:\nseen\nresult:\n42" {
		t.Errorf("the model reads %q", sum.text())
	}

	shown := execute("import matplotlib.pyplot as plt; plt.plot([1, x]); plt.show()")
	shown.expect(t, want{"results.0.png": nil})
	expectPNG(t, shown)
	if stored, thrown := c.resource(shown.Results[0].Figure.WorkspaceRef); stored != string(shown.Content[1].Data) {
		t.Errorf("the plot's resource has %d bytes: %s", len(stored), thrown)
	}
	const inOrder = "stdout:\nA\nresult:\n# T\nstdout:\nB\nresult:\n20"
	ordered := execute("from IPython.display import Markdown; print('A'); display(Markdown('# T')); print('B'); x")
	if ordered.expect(t, want{"output": inOrder, "stdout": "A\nB\n"}); ordered.text() != inOrder {
		t.Errorf("the model reads %q", ordered.text())
	}
	expectPNG(t, execute("plt.plot([x, 1]); plt.savefig('plot.png'); plt.close()"))
	expectPNG(t, c.must("read_file", fields{"session_id": id, "path": "plot.png"}))

	c.refuses("execute_code", fields{"session_id": id, "code": "1 / 0"}, "ZeroDivisionError")
	c.must("destroy_sandbox_session", fields{"session_id": id})
	execute("x").expect(t, want{"status": "invalid_job", "reason": "session_unknown"})
}

func expectPNG(t *testing.T, reply toolReply) {
	t.Helper()
	if len(reply.Content) < 2 || reply.Content[1].Type != "image" || reply.Content[1].MIMEType != "image/png" {
		t.Fatalf("no image came with: %s", reply.text())
	}
	if reply.structured {
		t.Error("an image came beside structured content, so some clients would drop it")
	}
	_, err := png.Decode(bytes.NewReader(reply.Content[1].Data))
	check(t, err)
}

func TestMCPWithoutASession(t *testing.T) {
	t.Parallel()
	c := newHome(t, "base", "python").startMCP("--max-text", "1k")
	c.call("execute_code", fields{"code": "x = 6; x * 7"}).expect(t, want{"text": "42"})
	c.refuses("execute_code", fields{"code": "x"}, "NameError")
	c.call("execute_code", fields{"code": "echo $((6 * 7))", "language": "Bash"}).expect(t, want{"stdout": "42\n"})
	c.call("run_command", fields{"command": "cat <(cat); exit 3", "stdin": "in"}).expect(t, want{"status": "failed", "exit_code": 3, "stdout": "in"})

	long := c.call("execute_code", fields{"code": "print('start' + 'é' * 500_000 + 'end'); 'é' * 500_000"})
	long.expect(t, want{"truncated": true, "stdout_bytes": 1_000_009})
	if text := long.text(); len(long.raw) > 5000 || len(text) > 2500 || !strings.Contains(text, "starté") || !strings.Contains(text, "éend") {
		t.Errorf("a long output came as %d bytes of JSON, and as %.3000s", len(long.raw), text)
	}
	around := c.call("execute_code", fields{"code": "print('é' * 9_000_000 + 'A'); display(1); print('B'); display(2); print('C' + 'é' * 9_000)"})
	if text := around.text(); len(text) > 1300 || !strings.Contains(text, "éA\nresult:\n1\nstdout:\nB\nresult:\n2\nstdout:\nCé") {
		t.Errorf("values amid a long output came as %.3000s", text)
	}
	c.call("run_command", fields{"command": "touch {1..150}"}).expect(t, want{"files.99.change": "added", "files.100": nil, "files_omitted": 50})
	c.call("run_command", fields{"command": `printf '\x89PNG\r\n\x1a\n' | tee {1..9}.png >/dev/null`}).
		expect(t, want{"warnings.0 has": "1 images are left out"})

	c.refuses("execute_code", fields{}, "needs code")
	c.refuses("execute_code", fields{"code": 1}, "code")
	c.refuses("execute_code", fields{"code": "1", "languge": "go"}, `"language"`)
	c.refuses("execute_code", fields{"code": "1", "language": "pyton"}, "python")

	id := c.must("create_sandbox_session", fields{"language": "python"}).SessionID
	c.call("execute_code", fields{"code": "1 + 1", "session_id": id}).expect(t, want{"text": "2"})
}

func TestMCPFiles(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	foreign := h.run(fields{"command": []string{"sh", "-c", "echo another job >other.txt"}}).Files[0].WorkspaceRef
	c := h.startMCP("--image", "base", "--max-text", "1k", "--max-read", "8k")
	id := c.session()
	if none := c.must("list_changes", fields{"session_id": id}); none.text() != "No file has changed." {
		t.Errorf("a new session lists %q", none.text())
	}

	const name = `sub/it's "$(id)".txt`
	text := strings.Repeat("ab€\r\n", 700)
	c.must("write_file", fields{"session_id": id, "path": name, "content": text})
	c.must("write_file", fields{"session_id": id, "path": "bytes", "content_base64": []byte{0, 255}})
	c.must("write_file", fields{"session_id": id, "path": "make", "content": "#!/bin/sh\nseq 5000 >long\n", "mode": "0755"})
	c.must("write_file", fields{"session_id": id, "path": "make", "content": "#!/bin/sh\nseq 5000 >long # It keeps its mode.\n"})
	c.call("run_command", fields{"session_id": id, "command": "./make"}).expect(t, want{"changes": fields{"long": "added"}})
	c.refuses("write_file", fields{"session_id": id, "path": name}, "needs content")

	var read string
	for offset := any(0); offset != nil; {
		part := c.must("read_file", fields{"session_id": id, "path": name, "offset": offset})
		read, offset = read+part.at("content").(string), part.at("next_offset")
	}
	if read != text {
		t.Errorf("the parts add up to %q", read)
	}
	c.refuses("read_file", fields{"session_id": id, "path": "bytes"}, "not text")
	c.refuses("read_file", fields{"session_id": id, "path": "absent"}, "absent")
	c.refuses("read_file", fields{"session_id": id, "path": "make", "offset": 100}, "past the end")
	c.refuses("read_file", fields{"session_id": id, "path": "long", "offset": 9000}, "--max-read")

	changes := c.must("list_changes", fields{"session_id": id})
	changes.expect(t, want{"changes": fields{name: "added", "bytes": "added", "make": "added", "long": "added"}})
	c.must("destroy_sandbox_session", fields{"session_id": id})
	links := map[string]string{"foreign": foreign}
	for _, link := range changes.Content[1:] {
		links[strings.TrimPrefix(link.Name, "/home/user/")] = link.URI
	}
	for file, wanted := range map[string]string{name: text, "bytes": "\x00\xff", "long": "--max-read", "foreign": "not found"} {
		if got, thrown := c.resource(links[file]); got != wanted && !strings.Contains(thrown, wanted) {
			t.Errorf("the resource %s: want %.100q, got %.100q and %q", file, wanted, got, thrown)
		}
	}
}

func TestMCPModelCannotWidenTheOperatorsSettings(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base", "python", "polyglot")
	allowed, other := serveOutside(t, packageHandler(t)), serveOutside(t, packageHandler(t))
	shared, private := h.write("shared/a.txt", "shared"), h.write("private/b.txt", "private")
	check(t, os.Symlink(private, h.Work+"/shared/link"))
	foreign := h.session("--image", "base")
	c := h.startMCP("--image", "polyglot", "--timeout", patience.String(), "--memory", "64m", "--max-sessions", "1",
		"--allow-host", allowed.address(), "--allow-path", "shared", "--mount", "shared:/data")
	if told := c.server.Instructions; !strings.Contains(told, allowed.address()) || !strings.Contains(told, "/data") {
		t.Errorf("the model is told: %s", told)
	}

	own := c.session()
	for _, id := range []string{"", own} {
		run := func(command string) toolReply {
			return c.call("run_command", fields{"session_id": id, "command": command})
		}
		run("cat /data/a.txt; touch /data/new").expect(t, want{"status": "failed", "stdout": "shared"})
		run("curl -fsS "+allowed.URL+"/file "+other.URL+"/file").expect(t, want{"status": "failed", "stdout": servedText, "denies": other.address()})
		run("head -c 200M /dev/zero | tail").expect(t, want{"status": "out_of_memory"})
	}
	other.expectUnreached(t)
	c.refuses("read_file", fields{"session_id": own, "path": "/data/a.txt"}, "use run_command")
	for field, value := range (fields{"allow_hosts": []string{other.address()}, "limits": fields{"timeout": 60}, "image": "python"}) {
		c.refuses("execute_code", fields{"code": "1", field: value}, "malformed")
		c.refuses("create_sandbox_session", fields{field: value}, "malformed")
	}

	c.refuses("run_command", fields{"session_id": foreign, "command": "true"}, "no session")
	c.refuses("read_file", fields{"session_id": foreign, "path": "/etc/passwd"}, "no session")
	c.refuses("destroy_sandbox_session", fields{"session_id": foreign}, "no session")

	c.must("write_file", fields{"session_id": own, "path": "copy", "source": shared})
	c.refuses("write_file", fields{"session_id": own, "path": "copy", "source": private}, "--allow-path")
	c.refuses("write_file", fields{"session_id": own, "path": "copy", "source": h.Work + "/shared/link"}, "--allow-path")
	c.call("run_command", fields{"session_id": own, "command": "cat copy"}).expect(t, want{"stdout": "shared"})

	c.refuses("create_sandbox_session", fields{}, "--max-sessions")
	h.must("session", "rm", own)
	c.session()
	c.close()
	h.must("exec", "--session", foreign, "--", "true")

	c = h.startMCP("--image", "base", "--timeout", "1")
	own = c.session()
	c.call("run_command", fields{"session_id": own, "command": "sleep 600"}).expect(t, want{"status": "timeout"})
	c.call("run_command", fields{"session_id": own, "command": "sleep 600", "timeout": 1e30}).
		expect(t, want{"status": "timeout", "message has": "more than 1s and was stopped: the operator allows"})

	c = h.startMCP("--policy", h.write("policy.json", `{"images": ["base"], "ttl": "10m", "workspaces": ["models"]}`))
	c.refuses("execute_code", fields{"code": "1"}, "policy")
	own = c.must("create_sandbox_session", fields{"language": "bash"}).SessionID
	c.refuses("write_file", fields{"session_id": own, "path": "copy", "source": shared}, "--allow-path")
	made := c.must("run_command", fields{"command": "echo kept >a.txt"})
	c.mustReceive(c.send("readResource", fields{"uri": made.Files[0].WorkspaceRef}), new(any))
	c.must("write_file", fields{"session_id": own, "path": "a", "content": "a"})
	h.must("workspace", "cat", "--workspace", "models", c.must("get_patch", fields{"session_id": own}).at("workspace_ref").(string))
}

func TestMCPCancellingACallEndsItsJob(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	c := h.startMCP("--image", "base", "--timeout", "none")
	for _, id := range []string{"", c.session()} {
		call := c.start("run_command", fields{"session_id": id, "command": "sleep $((1000 + 1))"})
		eventually(t, "the job runs", func() bool { return h.isRunning("sleep 1001") })
		c.cancel(call)
		eventually(t, "the job has ended", func() bool { return !h.isRunning("sleep 1001") })
		c.call("run_command", fields{"session_id": id, "command": "echo alive"}).expect(t, want{"stdout": "alive\n"})
	}
}

func TestMCPSessionsEndWithTheServer(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"disconnect": 0, "SIGTERM": syscall.SIGTERM, "SIGKILL": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t, "base")
			c := h.startMCP("--image", "base", "--timeout", "none")
			idle, busy := c.session(), c.session()
			c.start("run_command", fields{"session_id": busy, "command": "sleep $((1000 + 1))"})
			c.start("run_command", fields{"command": "sleep $((1000 + 2))"})
			eventually(t, "the jobs run", func() bool { return h.isRunning("sleep 1001") && h.isRunning("sleep 1002") })
			if signal == 0 {
				c.close()
			} else {
				check(t, syscall.Kill(c.server.PID, signal))
			}
			eventually(t, "the server and its sandboxes have ended", func() bool { return !h.isRunning("hutch-mcp") && !h.isRunning("sleep") })
			c.close()
			eventually(t, "the sessions are gone", func() bool {
				listed := h.must("session", "ls", "--json")
				return !strings.Contains(listed, idle) && !strings.Contains(listed, busy)
			})
			if signal == syscall.SIGKILL {
				h.must("exec", "true") // The next job clears what a killed process left.
			}
		})
	}
}

func TestMCPRefusesToStartBadly(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	if out := h.call("mcp", "--workdir", "relative"); out.code != 125 || out.stdout != "" || !strings.Contains(out.stderr, "absolute") {
		t.Errorf("a bad flag gave %+v", out)
	}
	h.refusesWith("--patch-dir", "mcp", "--patch-dir", h.write("file", ""))
	alone := h.command("mcp")
	alone.Path = filepath.Join(h.Work, "hutch")
	succeed(t, exec.Command("cp", h.Binary, alone.Path))
	if out := finish(t, alone); out.code != 125 || !strings.Contains(out.stderr, "install hutch-mcp") {
		t.Errorf("hutch without hutch-mcp gave %+v", out)
	}
}
