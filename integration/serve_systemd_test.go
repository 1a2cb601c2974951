package integration

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hutch/hutch/internal/testbed"
)

// As root it runs under the unit that hutch ships. An ordinary user starts it by hand.
func TestServeInTheVMKeepsSandboxesOverARestart(t *testing.T) {
	t.Parallel()
	needSystemd(t)
	h := newHome(t, "base")
	var s *server
	var restart func()
	if rootless() {
		s = h.serve("--template", "test-base=base")
		restart = func() {
			s.stop(syscall.SIGTERM)
			s = h.serve("--template", "test-base=base")
		}
	} else {
		s, restart = h.serveAsUnit()
	}
	box := s.create(fields{"templateID": "test-base"})
	s.answers(200, "", "POST /files?path=note", box.envd(), "kept")
	waiting := box.start("read line; cat note")
	restart()
	box.server = s
	again := box.stream("Connect", box.envd(), fields{"process": fields{"pid": waiting.pid}})
	again.next()
	s.answers(200, "", "POST /process.Process/SendInput", box.envd(), fields{"process": fields{"pid": waiting.pid}, "input": fields{"stdin": []byte("\n")}})
	if got := again.rest(); got != "kept" {
		t.Errorf("the process printed %q", got)
	}
	s.runJob(200, fields{"command": []string{"echo", "job"}}).expect(t, want{"stdout": "job\n", "isolation.cgroup": "v2"})
	s.answers(204, "", "DELETE /sandboxes/"+box.SandboxID, s.keyed(), nil)
}

func (h *home) serveAsUnit() (s *server, restart func()) {
	t := h.t
	binary, err := testbed.Binary()
	check(t, err)
	check(t, os.Symlink(binary, "/usr/local/bin/hutch"))
	unit := mustRead(t, filepath.Dir(binary)+"/hutch-serve.service") + "[Service]\nEnvironment=HUTCH_HOME=" + h.Dir + " 'HUTCH_SERVE_FLAGS=--template test-base=base'\n"
	check(t, os.WriteFile("/run/systemd/system/hutch-serve.service", []byte(unit), 0o644))
	systemctl := func(args ...string) { succeed(t, exec.Command("systemctl", args...)) }
	systemctl("daemon-reload")
	s = &server{home: h, url: "http://127.0.0.1:7070", client: &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}}
	restart = func() {
		systemctl("restart", "hutch-serve")
		eventually(t, "the server answers", func() bool {
			response, err := s.client.Get(s.url + "/healthz")
			return err == nil && response.Body.Close() == nil
		})
	}
	t.Cleanup(func() { systemctl("stop", "hutch-serve") })
	restart()
	s.key = strings.TrimSpace(mustRead(t, h.Dir+"/serve/key"))
	return s, restart
}
