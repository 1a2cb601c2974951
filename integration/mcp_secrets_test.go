package integration

import (
	"net/http"
	"strings"
	"testing"
)

func TestMCPModelUsesASecretThatItCannotRead(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	server := serveSecretly(h, needsKey(http.HandlerFunc(echoKey)))
	h.Env = append(h.Env, "KEY="+secretValue)
	c := h.startMCP(append(server.trusted, "--image", "base", "--secret", "KEY@"+server.address())...)
	if told := c.server.Instructions; !strings.Contains(told, "$KEY") || !strings.Contains(told, "reaches only "+server.address()) || strings.Contains(told, secretValue) {
		t.Errorf("the model is told: %s", told)
	}
	for _, id := range []string{"", c.session()} {
		c.call("run_command", fields{"session_id": id, "command": "env; " + curlWithKey + server.URL}).
			expect(t, want{"stdout has": "Bearer hutch-secret-KEY", "stdout lacks": secretValue})
	}
}
