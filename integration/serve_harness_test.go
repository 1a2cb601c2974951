package integration

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// server is a "hutch serve" on a free port of loopback. The end of the test stops it, and removes its home's sessions.
type server struct {
	*home
	cmd    *exec.Cmd
	client *http.Client
	// exports are the variables that it printed.
	exports       []string
	url, key, log string
}

func (h *home) serve(flags ...string) *server {
	h.t.Helper()
	return h.serveAs(func(*exec.Cmd) {}, flags...)
}

// serveWithKey has the key in its environment.
func (h *home) serveWithKey(key string, flags ...string) *server {
	h.t.Helper()
	return h.serveAs(func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "HUTCH_API_KEY="+key, "E2B_API_KEY="+key) }, flags...)
}

func (h *home) serveAs(adjust func(*exec.Cmd), flags ...string) *server {
	t := h.t
	t.Helper()
	check(t, buildSiblings())
	log, err := os.CreateTemp(h.Base, "serve-*.log")
	check(t, err)
	defer log.Close()
	s := &server{home: h, log: log.Name(), client: &http.Client{Timeout: patience, Transport: &http.Transport{IdleConnTimeout: time.Second}}}
	s.cmd = h.Command(context.Background(), append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	s.cmd.Stderr = log
	adjust(s.cmd)
	stdout, err := s.cmd.StdoutPipe()
	check(t, err)
	check(t, s.cmd.Start())
	t.Cleanup(func() {
		h.call("session", "rm", "--all")
		s.stop(syscall.SIGTERM)
	})
	printed, err := io.ReadAll(stdout)
	check(t, err)
	shell := exec.Command("sh", "-c", `eval "$1"; env | grep -E '^(E2B|HUTCH)_' | sort`, "sh", string(printed))
	shell.Env = []string{"PATH=/usr/bin:/bin"}
	if s.exports = strings.Fields(succeed(t, shell)); len(s.exports) != 5 {
		t.Fatalf("the server printed %q, and logged %s", printed, contentOf(s.log))
	}
	s.key, s.url = strings.TrimPrefix(s.exports[3], "HUTCH_API_KEY="), strings.TrimPrefix(s.exports[4], "HUTCH_URL=")
	return s
}

// stop returns the exit code.
func (s *server) stop(signal syscall.Signal) int {
	if s.cmd.ProcessState == nil {
		_ = s.cmd.Process.Signal(signal)
		_ = s.cmd.Wait()
	}
	return s.cmd.ProcessState.ExitCode()
}

func (s *server) address() string { return strings.TrimPrefix(s.url, "http://") }

type headers map[string]string

func (s *server) keyed() headers { return headers{"X-API-Key": s.key} }

// with returns a copy that has one more.
func (h headers) with(name, value string) headers {
	more := headers{name: value}
	for name, value := range h {
		if _, set := more[name]; !set {
			more[name] = value
		}
	}
	return more
}

// request makes one, such as "GET /healthz". A body that is no string or reader goes as JSON.
func (s *server) request(route string, with headers, body any) *http.Request {
	s.t.Helper()
	content, isReader := body.(io.Reader)
	if text, isText := body.(string); isText {
		content = strings.NewReader(text)
	} else if !isReader && body != nil {
		content = strings.NewReader(jobLine(s.t, body))
	}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, s.url+path, content)
	check(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	for name, value := range with {
		request.Header.Set(name, value)
	}
	request.Host = with["Host"]
	return request
}

func (s *server) open(route string, with headers, body any) *http.Response {
	s.t.Helper()
	response, err := s.client.Do(s.request(route, with, body))
	check(s.t, err)
	return response
}

// answers sends a request that must get this status, and a body with this text in it, which it returns.
func (s *server) answers(status int, text, route string, with headers, body any) string {
	s.t.Helper()
	response := s.open(route, with, body)
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || !bytes.Contains(got, []byte(text)) {
		s.t.Errorf("%.200s with %.300v and %.200s: want %d with %q, got %d, %.1000s, %v", route, with, shown(body), status, text, response.StatusCode, got, err)
	}
	return string(got)
}

// runJob uses /v1/run.
func (s *server) runJob(status int, j fields) result {
	s.t.Helper()
	return parseResult(s.t, s.answers(status, "", "POST /v1/run", s.keyed(), j), "")
}

// servedSandbox is one that a server has made.
type servedSandbox struct {
	*server
	SandboxID, Domain, EnvdAccessToken, TrafficAccessToken string
}

// create takes the image python unless the request names a template.
func (s *server) create(request fields) servedSandbox {
	s.t.Helper()
	if request["templateID"] == nil {
		request["templateID"] = "python"
	}
	request["timeout"] = 1800
	var box servedSandbox
	check(s.t, json.Unmarshal([]byte(s.answers(201, "sandboxID", "POST /sandboxes", s.keyed(), request)), &box))
	if box.server = s; box.SandboxID == "" {
		s.t.FailNow()
	}
	return box
}

// at names one of its ports, with no credential.
func (b servedSandbox) at(port string) headers {
	return headers{"E2b-Sandbox-Id": b.SandboxID, "E2b-Sandbox-Port": port}
}

func (b servedSandbox) envd() headers        { return b.at("49983").with("X-Access-Token", b.EnvdAccessToken) }
func (b servedSandbox) interpreter() headers { return b.envd().with("E2b-Sandbox-Port", "49999") }

// named asks for a port as a browser would.
func (b servedSandbox) named(port string) headers {
	return headers{"Host": port + "-" + b.SandboxID + "." + b.Domain}
}

// commandStream is the response to a stream of the Connect protocol.
type commandStream struct {
	t    *testing.T
	body *bufio.Reader
	pid  int
}

type commandMessage struct {
	Event struct {
		Start struct{ PID int }
		Data  struct{ Stdout, Stderr []byte }
		End   *struct{ ExitCode int }
	}
	Error struct{ Code, Message string }
}

func (b servedSandbox) stream(method string, with headers, request fields) *commandStream {
	b.t.Helper()
	message := jobLine(b.t, request)
	framed := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	response := b.open("POST /process.Process/"+method, with.with("Content-Type", "application/connect+json"), string(framed))
	b.t.Cleanup(func() { _ = response.Body.Close() })
	return &commandStream{t: b.t, body: bufio.NewReader(response.Body)}
}

// start returns once a script runs.
func (b servedSandbox) start(script string) *commandStream {
	b.t.Helper()
	c := b.stream("Start", b.envd(), fields{"process": fields{"cmd": "/bin/bash", "args": []string{"-l", "-c", script}}})
	first := c.next()
	if c.pid = first.Event.Start.PID; c.pid == 0 {
		b.t.Fatalf("%s did not start: %+v", script, first.Error)
	}
	return c
}

func (c *commandStream) next() (message commandMessage) {
	c.t.Helper()
	var header [5]byte
	_, err := io.ReadFull(c.body, header[:])
	check(c.t, err)
	payload := make([]byte, binary.BigEndian.Uint32(header[1:]))
	_, err = io.ReadFull(c.body, payload)
	check(c.t, err)
	check(c.t, json.Unmarshal(payload, &message))
	return message
}

// rest returns both outputs up to the process's end, or the error in its place.
func (c *commandStream) rest() string {
	c.t.Helper()
	for printed := []byte{}; ; {
		m := c.next()
		if printed = append(append(printed, m.Event.Data.Stdout...), m.Event.Data.Stderr...); m.Event.End != nil || m.Error.Code != "" {
			return string(printed) + m.Error.Code + m.Error.Message
		}
	}
}

// prints runs a script, whose output must have this text in it.
func (b servedSandbox) prints(text, script string) {
	b.t.Helper()
	if got := b.start(script).rest(); !strings.Contains(got, text) {
		b.t.Errorf("%s: want %q, got %.1000q", script, text, got)
	}
}

// refusesToServe runs a server that must not start.
func (h *home) refusesToServe(why string, flags ...string) {
	h.t.Helper()
	check(h.t, buildSiblings())
	cmd := h.command(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	unshareNetwork(cmd)
	var stderr bytes.Buffer
	stdout, err := cmd.StdoutPipe()
	cmd.Stderr = &stderr
	check(h.t, err)
	check(h.t, cmd.Start())
	if printed, _ := io.ReadAll(stdout); len(printed) > 0 {
		_ = cmd.Process.Kill()
	}
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 125 || !strings.Contains(stderr.String(), why) {
		h.t.Errorf("%v: want a refusal with %q, got %v: %s", flags, why, cmd.ProcessState, &stderr)
	}
}

// unshareNetwork keeps a server that listens on every address away from the host's.
func unshareNetwork(cmd *exec.Cmd) {
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ip link set lo up && exec "$@"`, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET}
}
