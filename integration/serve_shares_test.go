package integration

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

func TestServeStopsThoughAWebSocketIsNotRead(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newHome(t, "python").serve("--drain-timeout", "0.1", "--idle-timeout", "1h")
	box := s.create(fields{})
	running := box.start(`exec python3 -uc '
import socket
server = socket.create_server(("127.0.0.1", 8000)); print("ready")
client = server.accept()[0]; client.recv(9999)
client.sendall(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"); client.settimeout(1)
try:
    while True: client.send(bytes(65536))
except TimeoutError: print("stalled"); input()'`)
	running.await("ready", 1)
	socket := s.dial("GET / HTTP/1.1\r\nHost: " + box.named("8000")["Host"] + "\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	_, err := http.ReadResponse(bufio.NewReader(socket), nil)
	check(t, err)
	running.await("stalled", 1)
	if code := s.stop(syscall.SIGTERM); code != 0 {
		t.Errorf("the server ended with %d", code)
	}
}

func TestServeGivesOneSandboxOnlyItsShare(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "python")
	s := h.serve("--max-body", "64k", "--idle-timeout", "1h", "--audit-log", "audit.jsonl")
	box, other := s.create(fields{}), s.create(fields{})
	// Each of these holds a request open, with so much of its body sent.
	hold := func(count, size int) {
		for range count {
			s.dial(fmt.Sprintf("POST /execute HTTP/1.1\r\nHost: localhost\r\nE2b-Sandbox-Id: %s\r\nE2b-Sandbox-Port: 49999\r\nX-Access-Token: %s\r\nContent-Length: 65000\r\n\r\n%s",
				box.SandboxID, box.EnvdAccessToken, strings.Repeat(" ", size)))
		}
	}
	refuses := func(route string, with headers, body any) func() bool {
		return func() bool {
			response := s.open(route, with, body)
			defer response.Body.Close()
			return response.StatusCode == http.StatusTooManyRequests
		}
	}
	large := fields{"unknown": strings.Repeat("a", 60_000)}
	eventually(t, "the bodies take the sandbox's share", func() bool {
		hold(1, 60_000)
		return refuses("POST /execute", box.interpreter(), large)()
	})
	eventually(t, "the requests take the sandbox's share", func() bool {
		hold(130, 0)
		return refuses("GET /health", box.envd(), nil)()
	})
	s.answers(400, "unknown", "POST /execute", other.interpreter(), large)

	other.afterCommand(`python3 -c 'import os; [os.makedirs(f"many/{i}") for i in range(4200)]'`)
	watch := fields{"path": "many", "recursive": true}
	s.answers(200, "", "POST /filesystem.Filesystem/CreateWatcher", other.envd(), watch)
	s.answers(400, "8192 folders", "POST /filesystem.Filesystem/CreateWatcher", other.envd(), watch)

	s.answers(400, "httpsPorts", "POST /sandboxes", s.keyed(), fields{"templateID": "python", "network": fields{"httpsPorts": []int{99999}}})
	if log := mustRead(t, h.Work+"/audit.jsonl"); strings.Count(log, `"invalid_job"`) != 1 {
		t.Errorf("the audit log lacks the refusal: %s", log)
	}
	again := s.keyed().with("Idempotency-Key", "once")
	s.answers(201, "", "POST /sandboxes", again, fields{"templateID": "python", "timeout": 1800})
	s.answers(409, "other settings", "POST /sandboxes", again, fields{"templateID": "python", "timeout": 1800, "allow_internet_access": false})
}
