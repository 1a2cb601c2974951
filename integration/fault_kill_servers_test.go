package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
)

// killedServers are the programs that serve requests, each killed during one.
var killedServers = map[string]killedVerb{
	"serve a job": {costly: true, prepare: func(k *killer) func() {
		return func() {
			s := k.serve()
			k.interruptRequest(s, "POST /v1/run", s.keyed(), shown(shell(detaching, nil)))
			k.expectRecovery()
		}
	}},
	"serve a new sandbox": {costly: true, prepare: func(k *killer) func() {
		return func() {
			s, box := k.serve(), servedSandbox{}
			if reply, done := k.interruptRequest(s, "POST /sandboxes", s.keyed(), `{"templateID": "base", "timeout": 1800}`); done {
				check(k.t, json.Unmarshal([]byte(reply), &box))
				k.step(box.SandboxID, "true").expect(k.t, nil)
			}
			k.removeSessions()
			k.expectRecovery()
		}
	}},
	"serve an upload": {costly: true, prepare: func(k *killer) func() {
		const size = 1 << 20
		box := k.serve().create(fields{"templateID": "base"})
		return func() {
			_, done := k.interruptRequest(k.serve(), "POST /files?path=large", box.envd(), strings.Repeat("x", size))
			// As at E2B, an upload is written as it comes, so only one that was answered must be whole.
			if r := k.step(box.SandboxID, "wc -c <large; rm -f large"); !r.Success || done && r.Stdout != fmt.Sprintln(size) {
				k.t.Errorf("done is %v, and the next step gave %s", done, r)
			}
		}
	}},
	"mcp": {costly: true, prepare: func(k *killer) func() {
		check(k.t, buildSiblings())
		return func() {
			server := k.spawn("mcp", "--image", "base", "--timeout", "none")
			ask := func(id int, method string, params fields) error {
				err := json.NewEncoder(server.stdin).Encode(fields{"jsonrpc": "2.0", "id": id, "method": method, "params": params})
				for line := ""; err == nil && !strings.Contains(line, fmt.Sprintf(`"id":%d,`, id)); {
					if line, err = server.stdout.ReadString('\n'); strings.Contains(line, `"isError":true`) || strings.Contains(line, `"error":{`) {
						return fmt.Errorf("the server said %s", line)
					}
				}
				return err
			}
			check(k.t, ask(1, "initialize", fields{"protocolVersion": "2025-06-18", "capabilities": fields{}, "clientInfo": fields{"name": "test", "version": "1"}}))
			k.during(server.cmd.Process, func() error {
				return errors.Join(
					ask(2, "tools/call", fields{"name": "create_sandbox_session", "arguments": fields{}}),
					ask(3, "tools/call", fields{"name": "run_command", "arguments": fields{"command": detaching}}),
				)
			})
			_ = server.cmd.Process.Kill()
			server.wait()
			eventually(k.t, "its sessions have ended", func() bool { k.must("session", "ls"); return len(k.sessionFolders()) == 0 })
			k.expectRecovery()
		}
	}},
}

// interruptRequest kills the server during a request, or else after it.
func (k *killer) interruptRequest(s *server, route string, with headers, body string) (reply string, done bool) {
	k.t.Helper()
	defer s.stop(syscall.SIGKILL)
	request := s.request(route, with, body)
	done = k.during(s.cmd.Process, func() error {
		response, err := s.client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		got, err := io.ReadAll(response.Body)
		if reply = string(got); response.StatusCode >= http.StatusMultipleChoices {
			k.t.Errorf("%s gave %s: %s", route, response.Status, reply)
		}
		return err
	})
	return reply, done
}
