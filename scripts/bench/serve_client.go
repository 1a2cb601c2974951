package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
)

// e2bServer is a "hutch serve", called as E2B's SDKs call it.
type e2bServer struct {
	lab      *lab
	pid      int
	url, key string
	client   *http.Client
}

// serve returns a server that lasts, with its sandboxes, until the benchmark ends.
func (l *lab) serve(flags ...string) (*e2bServer, error) {
	cmd := l.hutch(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	} else if err := cmd.Start(); err != nil {
		return nil, err
	}
	l.atEnd(func() error {
		_ = cmd.Cancel() // It has gone already if the benchmark was interrupted.
		_ = cmd.Wait()
		return l.Command(context.WithoutCancel(l.ctx), "session", "rm", "--all").Run()
	})
	printed, _ := io.ReadAll(stdout)
	found := regexp.MustCompile(`HUTCH_URL=(\S+) HUTCH_API_KEY=(\S+)`).FindStringSubmatch(string(printed))
	if found == nil {
		return nil, errors.New(`hutch serve did not start: run "make build"`)
	}
	return &e2bServer{l, cmd.Process.Pid, found[1], found[2], &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}}}, nil
}

// call copies the response to out. The headers are names and values in turn.
func (s *e2bServer) call(route string, body io.Reader, out io.Writer, headers ...string) error {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.lab.ctx, method, s.url+path, body)
	if err != nil {
		return err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		message, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s: %.500s", route, response.Status, message)
	}
	_, err = io.Copy(out, response.Body)
	return err
}

type e2bSandbox struct {
	*e2bServer
	SandboxID, EnvdAccessToken string
}

func (s *e2bServer) create() (box e2bSandbox, err error) {
	var reply bytes.Buffer
	if err := s.call("POST /v2/sandboxes", strings.NewReader(`{"templateID": "base", "timeout": 3600}`), &reply, "X-API-Key", s.key); err != nil {
		return box, err
	}
	box.e2bServer = s
	return box, json.Unmarshal(reply.Bytes(), &box)
}

func (b e2bSandbox) kill() error {
	return b.call("DELETE /sandboxes/"+b.SandboxID, nil, io.Discard, "X-API-Key", b.key)
}

func (b e2bSandbox) inside(port, route, contentType string, body io.Reader, out io.Writer) error {
	return b.call(route, body, out, "E2b-Sandbox-Id", b.SandboxID, "E2b-Sandbox-Port", port, "X-Access-Token", b.EnvdAccessToken, "Content-Type", contentType)
}

// expect sends a request whose response must have a text in it.
func (b e2bSandbox) expect(text, port, route, contentType, body string) error {
	var reply strings.Builder
	err := b.inside(port, route, contentType, strings.NewReader(body), &reply)
	if err == nil && !strings.Contains(reply.String(), text) {
		err = fmt.Errorf("%s: want %s, got %.500q", route, text, &reply)
	}
	return err
}

// command must exit with 0.
func (b e2bSandbox) command(script string) error {
	message := fmt.Sprintf(`{"process": {"cmd": "/bin/bash", "args": ["-l", "-c", %q]}, "stdin": false}`, script)
	frame := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))
	return b.expect(`"exit status 0"`, "49983", "POST /process.Process/Start", "application/connect+json", string(frame)+message)
}

func (b e2bSandbox) cell(code, text string) error {
	return b.expect(fmt.Sprintf(`"text":%q`, text), "49999", "POST /execute", "application/json", fmt.Sprintf(`{"code": %q}`, code))
}
