package integration

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestMCPSchemasHoldOnlyWhatEveryModelTakes(t *testing.T) {
	t.Parallel()
	for _, tool := range newHome(t).startMCP().tools {
		schemas := shown([]any{tool.InputSchema, tool.OutputSchema})
		for _, refused := range []string{`"type":[`, `"null"`, `"additionalProperties"`, `"anyOf"`, `"$ref"`, `:true`} {
			if strings.Contains(schemas, refused) {
				t.Errorf("%s has %s: %s", tool.Name, refused, schemas)
			}
		}
		if !strings.Contains(schemas, `"type":"string"`) || len(tool.Description) > 350 {
			t.Errorf("%s is described as %q, with %s", tool.Name, tool.Description, schemas)
		}
	}
}

// A client would drop what it does not know, so this reads the server's own lines.
func TestMCPSendsOnlyWhatTheAgreedVersionHas(t *testing.T) {
	t.Parallel()
	added := map[string]string{
		`"annotations"`: "2025-03-26", `"message"`: "2025-03-26",
		`"outputSchema"`: "2025-06-18", `"structuredContent"`: "2025-06-18", `"resource_link"`: "2025-06-18",
		`"resultType"`: "2026-07-28",
	}
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			check(t, buildSiblings())
			server := newHome(t, "base").spawn("mcp", "--timeout", "none")
			var sent strings.Builder
			ask := func(id any, method string, params fields, awaited string) {
				message := fields{"jsonrpc": "2.0", "id": id, "method": method, "params": params}
				if id == nil {
					delete(message, "id")
				}
				check(t, json.NewEncoder(server.stdin).Encode(message))
				for line := ""; !strings.Contains(line, awaited); sent.WriteString(line) {
					line = server.line()
				}
			}
			ask(1, "initialize", fields{"protocolVersion": version, "capabilities": fields{}, "clientInfo": fields{"name": "test", "version": "1"}}, version)
			ask(nil, "notifications/initialized", fields{}, "")
			ask(2, "tools/list", fields{}, `"id":2`)
			ask(3, "tools/call", fields{"name": "run_command", "arguments": fields{"command": "echo a >a"}}, `"id":3`)
			ask(4, "tools/call", fields{"name": "run_command", "arguments": fields{"command": "sleep 600"}, "_meta": fields{"progressToken": "long"}},
				`"progressToken":"long"`)
			for word, since := range added {
				if strings.Contains(sent.String(), word) != (version >= since) {
					t.Errorf("%s came with %s, and the server sent:\n%s", word, since, &sent)
				}
			}
			check(t, server.stdin.Close())
			server.wait()
		})
	}
}

func TestMCPCallEndsAtItsOwnTimeout(t *testing.T) {
	t.Parallel()
	c := newHome(t, "base").startMCP("--image", "base", "--timeout", "none")
	id := c.session()
	c.must("execute_code", fields{"session_id": id, "language": "bash", "code": "x=kept"})
	stopped := want{"status": "timeout", "message has": "500ms and was stopped: give a longer timeout"}
	c.call("execute_code", fields{"session_id": id, "language": "bash", "code": "sleep 600", "timeout": 0.5}).expect(t, stopped)
	c.call("execute_code", fields{"session_id": id, "language": "bash", "code": "echo $x", "timeout": 0}).expect(t, want{"stdout": "kept\n"})
	c.call("run_command", fields{"command": "sleep 600", "timeout": 0.5}).expect(t, stopped)
	c.refuses("run_command", fields{"command": "true", "timeout": -1}, "above 0")
}
