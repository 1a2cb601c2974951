package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// echoServer answers with the request's line and headers. After an upgrade it echoes bytes, and /hold never answers.
const echoServer = `
import http.server, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/hold":
            print("held", flush=True)
            threading.Event().wait()
        if self.headers["Upgrade"]:
            self.wfile.write(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            self.wfile.writelines(self.rfile)
            return
        self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n{self.requestline}\n{self.headers}".encode())
    def log_message(self, *_): pass
http.server.ThreadingHTTPServer.request_queue_size = 512
server = http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Handler)
print("ready", flush=True)
server.serve_forever()
`

func (b servedSandbox) startEchoServer() *commandStream {
	b.t.Helper()
	b.answers(200, "", "POST /files?path=echo.py", b.envd(), echoServer)
	running := b.start("exec python3 echo.py")
	running.await("ready", 1)
	return running
}

// await reads until stdout has had a text so many times.
func (c *commandStream) await(text string, count int) {
	c.t.Helper()
	for printed := ""; strings.Count(printed, text) < count; {
		printed += string(c.next().Event.Data.Stdout)
	}
}

// dial sends the start of a conversation.
func (s *server) dial(text string) net.Conn {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.address())
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	check(s.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, text)
	check(s.t, err)
	return conn
}

func TestServePorts(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newHome(t, "python").serve()
	box := s.create(fields{})
	running := box.startEchoServer()
	if box.Domain != strings.Replace(s.address(), "127.0.0.1", "localhost", 1) {
		t.Errorf("the domain is %s", box.Domain)
	}
	page := box.named("8000").with("Origin", "http://any.test")
	s.answers(200, "GET /healthz?a=%20;b HTTP/1.1\nHost: "+page["Host"], "GET /healthz?a=%20;b", page, nil)
	s.answers(200, "Authorization: own", "GET /", box.at("8000").with("Authorization", "own"), nil)
	s.answers(502, "port is not open", "GET /", box.named("8001"), nil)
	s.answers(400, "port", "GET /", box.named("70000"), nil)

	credentials := box.envd().with("X-API-Key", s.key).with("Authorization", "Bearer "+s.key).with("E2b-Traffic-Access-Token", box.TrafficAccessToken)
	heard := s.answers(200, "GET /files", "GET /files?path=echo.py", credentials.with("Host", page["Host"]), nil)
	if strings.Contains(heard, s.key) || strings.Contains(heard, box.EnvdAccessToken) || strings.Contains(heard, box.TrafficAccessToken) {
		t.Errorf("the sandbox was sent %s", heard)
	}
	for _, port := range []string{"49983", "049983", "49999"} {
		s.answers(403, "does not lead to", "GET /files?path=echo.py", credentials.with("Host", box.named(port)["Host"]), nil)
	}

	socket := s.dial("GET / HTTP/1.1\r\nHost: " + page["Host"] + "\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	replies := bufio.NewReader(socket)
	upgrade, err := http.ReadResponse(replies, nil)
	check(t, err)
	fmt.Fprintln(socket, "both ways")
	if line, _ := replies.ReadString('\n'); upgrade.StatusCode != 101 || line != "both ways\n" {
		t.Errorf("the upgrade gave %s and %q", upgrade.Status, line)
	}

	for range 255 {
		s.dial("GET /hold HTTP/1.1\r\nHost: " + page["Host"] + "\r\n\r\n")
	}
	running.await("held", 255)
	s.answers(429, "256 requests", "GET /", page, nil)

	private := s.create(fields{"network": fields{"allowPublicTraffic": false, "maskRequestHost": "masked.test:${PORT}"}})
	private.startEchoServer()
	for _, with := range []headers{private.named("8000"), private.at("8000")} {
		s.answers(403, "traffic token", "GET /", with, nil)
		s.answers(403, "traffic token", "GET /", with.with("E2b-Traffic-Access-Token", box.TrafficAccessToken), nil)
		s.answers(200, "Host: masked.test:8000", "GET /", with.with("E2b-Traffic-Access-Token", private.TrafficAccessToken), nil)
	}

	sleeper := s.create(fields{"autoPause": true, "autoResume": fields{"enabled": true}})
	sleeper.startEchoServer()
	s.answers(204, "", "POST /sandboxes/"+sleeper.SandboxID+"/pause", s.keyed(), nil)
	s.answers(200, "GET /woken", "GET /woken", sleeper.named("8000"), nil)
}

func TestServeNetworkOnlyNarrows(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "python")
	// A reply that had the value itself would be cleaned of it.
	tell := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "<%s>", strings.ToUpper(r.Header.Get("X-Token")))
	})
	first, second, never := serveOutside(t, tell).address(), serveOutside(t, tell).address(), serveOutside(t, tell)
	reach := fmt.Sprintf(`for host in %s %s %s; do curl -sf $host || printf -; done; echo`, first, second, never.address())
	request := func(network fields) fields { return fields{"templateID": "python", "network": network} }

	closed := h.serve("--disk", "16m")
	closed.create(fields{"allow_internet_access": true}).prints("---\n", reach)
	closed.answers(400, "--allow-host", "POST /sandboxes", closed.keyed(), request(fields{"allowOut": []string{first}}))
	if log := contentOf(closed.log); !strings.Contains(log, "sandboxes have no network") {
		t.Errorf("the server began with %s", log)
	}

	s := h.serve("--disk", "16m", "--allow-host", first, "--allow-host", second)
	whole := s.create(request(fields{"allowOut": []string{"0.0.0.0/0"}}))
	whole.prints("<><>-\n", reach)
	closed.answers(400, "no longer allows", "POST /sandboxes/"+whole.SandboxID+"/fork", closed.keyed(), nil)
	s.create(fields{"allow_internet_access": false}).prints("---\n", reach)
	s.create(request(fields{"denyOut": []string{"0.0.0.0/0"}})).prints("---\n", reach)
	s.create(request(fields{"allowOut": []string{"127.0.0.2/32"}})).prints("<><>-\n", reach)

	rules := func(host, value string) fields {
		return fields{host: []fields{{"transform": fields{"headers": fields{"X-Token": value}}}}}
	}
	box := s.create(request(fields{"allowOut": []string{first}, "denyOut": []string{"0.0.0.0/0"}, "rules": rules(first, "first-value")}))
	box.prints("<FIRST-VALUE>--\n", reach)
	update := "PUT /sandboxes/" + box.SandboxID + "/network"
	s.answers(204, "", update, s.keyed(), fields{"allowOut": []string{first}, "rules": rules(first, "second-value")})
	box.prints("<SECOND-VALUE>--\n", reach)
	s.answers(200, `"X-Token":"(secret)"`, "GET /sandboxes/"+box.SandboxID, s.keyed(), nil)
	h.expectNowhereOnDisk("second-value")
	s.answers(400, "hosts are fixed", update, s.keyed(), fields{})
	s.answers(400, "cannot be removed", update, s.keyed(), fields{"allowOut": []string{first}})

	for why, network := range map[string]fields{
		"is not among those allowed": {"allowOut": []string{never.address()}},
		"network.rules":              {"allowOut": []string{first}, "rules": rules(second, "some-value")},
		"network.denyOut":            {"denyOut": []string{"192.0.2.1"}},
		"the range":                  {"allowOut": []string{"127.0.0.0/8"}},
		"network.egressProxy":        {"egressProxy": fields{"address": first}},
	} {
		s.answers(400, why, "POST /sandboxes", s.keyed(), request(network))
	}
	never.expectUnreached(t)
}
