package integration

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestServeLosesNothingToAKill(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "python")
	s := h.serve()
	box := s.create(fields{"envVars": fields{"KEPT": "variable"}, "metadata": fields{"kept": "metadata"}})
	box.startEchoServer()
	waiting := box.start(`read line; echo "$line and $KEPT"`)
	s.answers(200, "", "POST /execute", box.interpreter(), fields{"code": "kept = 6 * 7"})
	watcher := s.answers(200, "watcherId", "POST /filesystem.Filesystem/CreateWatcher", box.envd(), fields{"path": "/tmp"})
	box.prints("", "touch /tmp/seen")
	sleeper := s.create(fields{"autoPause": true})
	s.answers(204, "", "POST /sandboxes/"+sleeper.SandboxID+"/timeout", s.keyed(), fields{"timeout": 2})
	key := s.key
	s.stop(syscall.SIGKILL)

	s = h.serve("--max-sandboxes", "2")
	if box.server = s; s.key != key {
		t.Errorf("the key was %s, and is %s", key, s.key)
	}
	s.answers(200, box.SandboxID, "GET /v2/sandboxes?metadata=kept%3Dmetadata", s.keyed(), nil)
	s.answers(200, `"text":"42"`, "POST /execute", box.interpreter(), fields{"code": "kept"})
	s.answers(200, `{"name":"seen","type":"EVENT_TYPE_CREATE"}`, "POST /filesystem.Filesystem/GetWatcherEvents", box.envd(), watcher)
	s.answers(200, "", "POST /filesystem.Filesystem/RemoveWatcher", box.envd(), watcher)
	s.answers(404, "no watcher", "POST /filesystem.Filesystem/GetWatcherEvents", box.envd(), watcher)
	s.answers(200, "GET /again", "GET /again", box.named("8000"), nil)
	s.answers(200, "read line", "POST /process.Process/List", box.envd(), fields{})
	again := box.stream("Connect", box.envd(), fields{"process": fields{"pid": waiting.pid}})
	again.next()
	s.answers(200, "", "POST /process.Process/SendInput", box.envd(), fields{"process": fields{"pid": waiting.pid}, "input": fields{"stdin": []byte("input\n")}})
	if got := again.rest(); got != "input and variable\n" {
		t.Errorf("the process printed %q", got)
	}
	if changes := h.must("session", "changes", box.SandboxID, "--collect", "/tmp", "--json"); !strings.Contains(changes, "/tmp/seen") {
		t.Errorf("the changes are %s", changes)
	}
	eventually(t, "the sandbox pauses at its timeout", func() bool {
		return strings.Contains(s.answers(200, "", "GET /sandboxes/"+sleeper.SandboxID, s.keyed(), nil), `"state":"paused"`)
	})
	s.answers(429, "at most 2 sandboxes", "POST /sandboxes", s.keyed(), fields{"templateID": "python"})
}

func TestServeDrains(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "python")
	const script = "until [ -e go ]; do sleep 0.05; done; echo whole"
	s := h.serve("--drain-timeout", "none")
	box := s.create(fields{})
	running := box.start(script)
	check(t, s.cmd.Process.Signal(syscall.SIGTERM))
	eventually(t, "the server drains", func() bool { return strings.Contains(contentOf(s.log), "draining") })
	h.callWith("", "session", "put", box.SandboxID, "-", "go")
	if got := running.rest(); got != "whole\n" || s.cmd.Wait() != nil {
		t.Errorf("the command printed %q, and the server ended with %v", got, s.cmd.ProcessState)
	}

	box.server = h.serve("--drain-timeout", "0.1")
	box.start("exec sleep infinity")
	if code := box.stop(syscall.SIGTERM); code != 0 || !strings.Contains(h.must("session", "ps", box.SandboxID, "--json"), `"running":true`) {
		t.Errorf("the server ended with %d, or the process with it", code)
	}
}

func TestServeLimitsRequests(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "python")
	s := h.serve("--max-body", "64k", "--max-sandboxes", "2", "--disk", "16m")
	box, large := s.create(fields{}), strings.Repeat("a", 100<<10)
	s.answers(413, "--max-body", "POST /v1/run", s.keyed(), fields{"code": large})
	s.answers(413, "larger than", "POST /execute", box.interpreter(), fields{"code": large})
	s.answers(429, "resource_exhausted", "POST /filesystem.Filesystem/Stat", box.envd(), fields{"path": large})
	s.answers(400, "metadata and network", "POST /sandboxes", s.keyed(), fields{"templateID": "python", "metadata": fields{"a": large}})
	s.answers(413, "larger than", "POST /sandboxes", s.keyed(), strings.Repeat(" ", 1<<20+1))
	// The server hangs up, perhaps before all is sent.
	conn := s.dial("GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nLarge: ")
	_, _ = io.WriteString(conn, large+"\r\n\r\n")
	if reply, _ := io.ReadAll(conn); len(reply) > 0 && !strings.Contains(string(reply), " 431 ") {
		t.Errorf("large headers gave %s", reply)
	}
	s.answers(200, "", "POST /files?path=a", box.envd(), large)
	s.answers(400, "special file", "POST /files?path=fifo", box.afterCommand("mkfifo fifo").envd(), "a")
	s.answers(507, "does not fit", "POST /files?path=b", box.afterCommand("head -c 1G /dev/zero >full; truncate -s -20K full").envd(), large)

	s.answers(429, "--max-sandboxes", "POST /sandboxes/"+box.SandboxID+"/fork", s.keyed(), fields{"count": 2})
	statuses := make(chan int)
	for range 4 {
		go func() {
			response := s.open("POST /sandboxes", s.keyed(), fields{"templateID": "python", "timeout": 1800})
			_ = response.Body.Close()
			statuses <- response.StatusCode
		}()
	}
	if sum := <-statuses + <-statuses + <-statuses + <-statuses; sum != 201+3*429 {
		t.Errorf("the statuses of four at once, with room for one, add up to %d", sum)
	}
	h.must("session", "rm", box.SandboxID)
	s.create(fields{})
}

func (b servedSandbox) afterCommand(script string) servedSandbox {
	b.t.Helper()
	b.start(script).rest()
	return b
}

func TestServeDropsClientsThatStall(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "python")
	box := h.serve().create(fields{}).afterCommand("truncate -s 1G large")
	s := h.serve("--idle-timeout", "0.5")
	inside := fmt.Sprintf(" HTTP/1.1\r\nHost: localhost\r\nE2b-Sandbox-Id: %s\r\nX-Access-Token: %s\r\n", box.SandboxID, box.EnvdAccessToken)
	var stalled []net.Conn
	for _, text := range []string{
		"", "GET /healthz HTTP/1.1\r\n", "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
		"POST /v1/run HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n", "POST /files?path=a" + inside + "Content-Length: 9\r\n\r\na",
	} {
		stalled = append(stalled, s.dial(text))
	}
	for i, conn := range stalled {
		if _, err := io.ReadAll(conn); os.IsTimeout(err) {
			t.Fatalf("connection %d is still open", i)
		}
	}
	// A machine so busy that the request itself stalls must not fail the test.
	eventually(t, "a download that nobody reads is dropped", func() bool {
		s.dial("GET /files?path=large" + inside + "\r\n")
		return within(10*time.Second, func() bool { return strings.Contains(contentOf(s.log), `route="GET /files"`) })
	})
}

func TestServeLimitsConnections(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newHome(t).serve("--max-connections", "1")
	const request = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
	first, reply := s.dial(request), make([]byte, 1)
	_, err := first.Read(reply)
	check(t, err)
	second := s.dial(request)
	check(t, second.SetReadDeadline(time.Now().Add(time.Second)))
	if _, err := second.Read(reply); !os.IsTimeout(err) {
		t.Fatalf("a second connection was answered: %v", err)
	}
	check(t, first.Close())
	check(t, second.SetReadDeadline(time.Now().Add(patience)))
	_, err = second.Read(reply)
	check(t, err)
}

func TestServeListens(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t)
	h.refusesToServe("--plain-http", "--listen", "0.0.0.0:0")
	h.refusesToServe("--plain-http", "--listen", ":0")
	h.refusesToServe("--tls-key", "--tls-cert", "missing.pem")
	h.refusesToServe("one word", "--key-file", h.write("empty", "\n"))
	h.refusesToServe("no scheme", "--allow-host", "https://example.test/")
	if open := h.serveAs(unshareNetwork, "--listen", ":7070", "--plain-http"); open.url != "http://localhost:7070" {
		t.Errorf("the URL is %s", open.url)
	}
	if info, err := os.Stat(h.Dir + "/serve/key"); err != nil || info.Mode() != 0o600 {
		t.Errorf("the key is kept as %v, %v", info, err)
	}

	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	private, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	check(t, err)
	pair := h.write("pair.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	s := h.serve("--tls-cert", pair, "--tls-key", pair, "--key-file", h.write("key", "\uFEFFit's$odd\r\n"))
	s.client = lender.Client()
	s.answers(200, "hutch_http_requests_in_flight 1", "GET /metrics", headers{"X-API-Key": "it's$odd"}, nil)
	if s.key != "it's$odd" || !strings.HasPrefix(s.url, "https://") {
		t.Errorf("the server printed %v", s.exports)
	}

	socket := h.Base + "/serve.sock"
	h.serve("--listen", "unix:"+socket).stop(syscall.SIGKILL)
	s = h.serve("--listen", "unix:"+socket)
	s.url, s.client.Transport = "http://any.test", &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}
	s.answers(200, "[]", "GET /v2/sandboxes", s.keyed(), nil)
	h.refusesToServe("in use", "--listen", "unix:"+socket)
}
