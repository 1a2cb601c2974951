package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// A client may ask its user before it calls a tool that reaches the outside.
func TestMCPToolsSayWhetherTheyReachHosts(t *testing.T) {
	t.Parallel()
	check(t, buildSiblings())
	for flag, reaches := range map[string]bool{"--image=base": false, "--allow-host=127.0.0.1:9": true, "--secret=KEY@127.0.0.1:9": true} {
		h := newHome(t)
		h.Env = append(h.Env, "KEY=sk-0123456789")
		server := h.spawn("mcp", flag)
		send := func(message fields) {
			message["jsonrpc"] = "2.0"
			check(t, json.NewEncoder(server.stdin).Encode(message))
		}
		client := fields{"protocolVersion": "2025-06-18", "capabilities": fields{}, "clientInfo": fields{"name": "test", "version": "1"}}
		send(fields{"id": 1, "method": "initialize", "params": client})
		server.line()
		send(fields{"method": "notifications/initialized"})
		send(fields{"id": 2, "method": "tools/list"})
		var tools string
		for !strings.Contains(tools, `"id":2`) {
			tools = server.line()
		}
		if hint := `"openWorldHint":`; !strings.Contains(tools, fmt.Sprint(hint, reaches)) || strings.Contains(tools, fmt.Sprint(hint, !reaches)) {
			t.Errorf("with %s the tools are %.500s", flag, tools)
		}
		check(t, server.stdin.Close())
		server.wait()
	}
}
