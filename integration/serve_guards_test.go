package integration

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
)

const servedKey = "e2b_00112233445566778899aabbccddeeff"

func TestServeNeedsTheKey(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "python", "base")
	s := h.serveWithKey(servedKey)
	box := s.create(fields{})
	own := "/sandboxes/" + box.SandboxID
	s.answers(200, "ok", "GET /healthz", nil, nil)
	for _, route := range []string{
		"GET /metrics", "POST /v1/run", "GET /nothing", "POST /key/wrong/v1/run", "POST /key//v1/run", "POST /sandboxes", "GET /v2/sandboxes", "GET /snapshots",
		"GET " + own, "DELETE " + own, "POST /v2" + own + "/connect", "POST " + own + "/pause", "DELETE /templates/base", "GET /files?path=/etc/passwd",
	} {
		for _, with := range []headers{nil, {"X-API-Key": servedKey + "0"}, {"Authorization": "Bearer "}, {"X-API-Key": box.EnvdAccessToken}, {"X-Access-Token": box.EnvdAccessToken}} {
			s.answers(401, "the key is missing or wrong", route, with, nil)
		}
	}
	for _, with := range []headers{{"Authorization": servedKey}, {"Authorization": "bearer " + servedKey}, {"X-Auth-Token": servedKey}} {
		s.answers(200, "hutch_sandboxes 1\n", "GET /metrics", with, nil)
	}
	s.answers(200, `"status":"ok"`, "POST /key/"+servedKey+"/v1/run", nil, fields{"command": []string{"true"}})
	s.answers(404, "", "GET /key/"+servedKey+"/nothing", nil, nil)

	supervisor := fmt.Sprintf("/proc/%v/", parseResult(t, h.must("session", "show", "--json", box.SandboxID), "").at("pid"))
	if program, _ := os.Readlink(supervisor + "exe"); !strings.HasSuffix(program, "/hutch") {
		t.Errorf("the supervisor is %q", program)
	}
	for place, text := range map[string]string{
		"the log": contentOf(s.log), "the supervisor": mustRead(t, supervisor+"environ"), "the sandbox": box.start("env").rest(),
		"the session": mustRead(t, h.Dir+"/sessions/"+box.SandboxID+"/session.json"),
	} {
		if strings.Contains(text, servedKey) || strings.Contains(text, box.EnvdAccessToken) {
			t.Errorf("%s has the key or the token: %s", place, text)
		}
	}
}

func TestServeNeedsThatSandboxsToken(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newHome(t, "python").serve()
	box, other := s.create(fields{}), s.create(fields{})
	box.answers(200, "", "POST /files?path=a", box.envd(), "first")
	for route, port := range map[string]string{
		"GET /health": "49983", "GET /files?path=a": "49983", "POST /files?path=a": "49983", "POST /process.Process/Start": "49983",
		"POST /filesystem.Filesystem/Stat": "49983", "POST /execute": "49999", "GET /contexts": "49999", "DELETE /contexts/python": "49999",
	} {
		for _, with := range []headers{
			box.at(port), box.at(port).with("X-Access-Token", other.EnvdAccessToken), box.at(port).with("X-Access-Token", box.TrafficAccessToken),
			box.at(port).with("E2B-Traffic-Access-Token", other.TrafficAccessToken),
		} {
			s.answers(401, "token", route, with, nil)
		}
	}
	traffic := box.at("49999").with("E2B-Traffic-Access-Token", box.TrafficAccessToken)
	s.answers(200, "python", "GET /contexts", traffic, nil)
	s.answers(401, "token", "POST /execute", traffic, fields{"code": "1"})
	s.answers(401, "token", "GET /contexts/../files?path=a", traffic.with("E2b-Sandbox-Port", "49983"), nil)

	sign := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "&signature=" + url.QueryEscape("v1_"+base64.RawStdEncoding.EncodeToString(sum[:]))
	}
	forReading := sign("a:read::" + box.EnvdAccessToken)
	s.answers(200, "first", "GET /files?path=a"+forReading, headers{"Sec-Fetch-Site": "cross-site"}, nil)
	for _, route := range []string{
		"POST /files?path=a" + forReading, "GET /files?path=/etc/passwd" + forReading, "GET /files?path=a&username=root" + forReading,
		"GET /files?path=a" + sign("a:read::"), "GET /files?path=a&signature=",
		"GET /files?path=a&signature_expiration=99999999999" + sign("a:read::"+box.EnvdAccessToken+":5"),
	} {
		s.answers(401, "invalid signature", route, nil, nil)
	}
	s.answers(401, "expired", "GET /files?path=a&signature_expiration=5"+sign("a:read::"+box.EnvdAccessToken+":5"), nil, nil)
	page := s.open("GET /files?path=a"+forReading, nil, nil)
	if check(t, page.Body.Close()); page.Header.Get("Content-Security-Policy") != "sandbox" {
		t.Errorf("a browser could run the file as the server's own page: %v", page.Header)
	}
}

func TestServeRefusesWebPages(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newHome(t, "python").serve("--domain", "boxes.test")
	box := s.create(fields{})
	for route, with := range map[string]headers{"GET /v2/sandboxes": s.keyed(), "GET /metrics": s.keyed(), "GET /files?path=/etc/passwd": box.envd()} {
		s.answers(403, "web page", route, with.with("Origin", "http://"+box.named("3000")["Host"]), nil)
		s.answers(403, "web page", route, with.with("Sec-Fetch-Site", "same-site"), nil)
		s.answers(403, "does not go by that name", route, with.with("Host", "rebound.test"), nil)
		for _, name := range []string{"localhost", "Boxes.test:80", "[::1]:1"} {
			s.answers(200, "", route, with.with("Host", name), nil)
		}
	}
}

func TestServeReachesOnlyItsOwnSessions(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "python", "base")
	s := h.serve()
	anothers := h.serveWithKey(servedKey).create(fields{}).SandboxID
	fork := strings.TrimSpace(h.must("session", "fork", s.create(fields{}).SandboxID))
	for _, id := range []string{h.session(baseSession...), anothers, fork} {
		box := servedSandbox{server: s, SandboxID: id, Domain: "localhost"}
		for _, route := range []string{"GET /sandboxes/" + id, "POST /sandboxes/" + id + "/connect", "POST /sandboxes/" + id + "/fork", "DELETE /sandboxes/" + id} {
			s.answers(404, "not found", route, s.keyed(), nil)
		}
		s.answers(502, "was not found", "GET /files?path=/etc/passwd", box.at("49983").with("X-API-Key", s.key), nil)
		s.answers(502, "was not found", "GET /", box.named("8000"), nil)
		s.runJob(400, fields{"session_id": id, "command": []string{"true"}}).expect(t, want{"status": "invalid_job", "reason": "policy"})
		if listed := s.answers(200, "sandboxID", "GET /v2/sandboxes", s.keyed(), nil); strings.Contains(listed, id) {
			t.Errorf("the server lists %s", id)
		}
		h.must("session", "show", id)
	}
}

func TestServeIsOutOfASandboxsReach(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "python")
	h.refusesToServe("would let sandboxes reach this server", "--allow-host", "127.0.0.1")
	h.refusesToServe("would let sandboxes reach this server", "--listen", "127.0.0.1:7070", "--allow-host", "[::ffff:127.0.0.1]:7070")
	h.refusesToServe("would let sandboxes reach this server", "--listen", ":7070", "--plain-http", "--allow-host", "127.0.0.2:7070")

	s := h.serve("--allow-host", "*")
	s.create(fields{}).prints("000 403 ", fmt.Sprintf(`for proxy in '' "$http_proxy"; do
		curl -s -o /dev/null -w '%%{http_code} ' --noproxy '' --proxy "$proxy" %s/healthz; done`, s.url))
	s.answers(400, "not among those allowed", "POST /sandboxes", s.keyed(), fields{"templateID": "python", "network": fields{"allowOut": []string{s.address()}}})
	s.runJob(400, fields{"command": []string{"true"}, "allow_hosts": []string{s.address()}}).expect(t, want{"status": "invalid_job", "reason": "policy"})
	if strings.Contains(contentOf(s.log), "/healthz") {
		t.Error("a sandbox reached the server")
	}
}

func TestServeHoldsAJobToWhatWasGranted(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "python", "base")
	shared, private := h.write("shared/a", "granted"), h.write("private/a", "private")
	s := h.serve("--allow-path", h.Work+"/shared", "--memory", "256m", "--audit-log", "audit.jsonl")
	s.runJob(200, fields{"id": 7, "language": "python", "code": "print(open('a').read()); open('b', 'w').write('new')", "files": []fields{{"source": shared, "path": "a"}}}).
		expect(t, want{"id": 7, "stdout": "granted\n", "isolation.warm": true, "files.0.content": "new", "files.0.workspace_ref": nil})
	s.runJob(200, fields{"language": "python", "code": "bytearray(400 << 20)"}).expect(t, want{"status": "out_of_memory"})
	s.runJob(400, fields{"comand": 1}).expect(t, want{"status": "invalid_job", "reason": "unknown_field"})
	refusals := []fields{
		{"files": []fields{{"source": private, "path": "a"}}},
		{"mounts": []fields{{"source": h.Work, "path": "/mnt"}}},
		{"allow_hosts": []string{"example.test"}},
		{"secrets": []fields{{"name": "A", "value": "value", "hosts": []string{"example.test"}}}},
		{"seccomp": "debug"},
		{"seccomp": shared},
		{"image": "E2B-snapshot-0"},
		{"collect": fields{"workspace": "another"}},
		{"files": []fields{{"workspace_ref": "workspace://sha256/" + strings.Repeat("0", 64), "path": "a"}}},
		{"limits": fields{"memory": "257m"}},
		{"limits": fields{"timeout": "none"}},
		{"limits": fields{"pids": 5000}},
		{"limits": fields{"disk": "3g"}},
		{"limits": fields{"output": "1g"}},
		{"collect": fields{"max_inline": "1g"}},
		{"cases": make([]struct{}, 1001)},
		{"cases": []fields{{"timeout": "6m"}}},
		{"cases": []fields{{}}, "limits": fields{"total_timeout": "6m"}},
		{"cases": []fields{{"stdin_source": private}}},
		{"cases": []fields{{}}, "checker": fields{"language": "bash", "code": "true", "limits": fields{"memory": "257m"}}},
		{"cases": []fields{{}}, "interactor": fields{"language": "bash", "code": "true", "files": []fields{{"source": private, "path": "a"}}}},
	}
	for _, j := range refusals {
		j["command"] = []string{"true"}
		if r := s.runJob(400, j); r.Reason != "policy" && r.Reason != "path_not_allowed" {
			t.Errorf("%.200s gave %s", shown(j), r)
		}
	}
	if lines := strings.Count(mustRead(t, h.Work+"/audit.jsonl"), "\n"); lines != len(refusals)+3 {
		t.Errorf("the audit log has %d lines", lines)
	}
	s.answers(200, `hutch_jobs_total{status="out_of_memory"} 1`, "GET /metrics", s.keyed(), nil)
	h.serve().runJob(400, fields{"command": []string{"true"}, "files": []fields{{"source": shared, "path": "a"}}}).expect(t, want{"status": "invalid_job", "reason": "path_not_allowed"})
}

func TestServeAppliesPolicyAuditAndScanning(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "python", "base")
	clamd, _, _ := startClamd(h, smallLimits)
	policy := h.write("policy.json", `{"version": 1, "limits": {"memory": "300m", "timeout": "20m"}, "ttl": "1h", "users": ["user"], "forward": false,
		"images": ["python", "base"], "seccomp": ["default", "debug"]}`)
	s := h.serve("--policy", policy, "--audit-log", "audit.jsonl", "--clamd", clamd)
	box := s.create(fields{})
	s.answers(200, `"memoryMB":300`, "GET /sandboxes/"+box.SandboxID, s.keyed(), nil)
	box.prints("no sudo", "sudo true || echo no sudo")
	s.answers(200, "42", "POST /execute", box.interpreter(), fields{"code": "6 * 7"})
	s.answers(401, "policy", "POST /files?path=/a&username=root", box.envd(), "")
	s.answers(403, "policy", "GET /", box.named("8000"), nil)
	s.answers(400, "policy", "POST /sandboxes", s.keyed(), fields{"templateID": "c"})
	s.answers(400, "policy", "POST /sandboxes", s.keyed(), fields{"templateID": "python", "timeout": 3601, "autoPause": true})
	s.answers(400, "policy", "POST /sandboxes/"+box.SandboxID+"/timeout", s.keyed(), fields{"timeout": 3601})
	s.runJob(200, fields{"command": []string{"true"}, "seccomp": "debug", "limits": fields{"timeout": "20m"}}).expect(t, want{})

	s.answers(200, "", "POST /files?path=virus", box.envd(), harmlessVirus)
	s.answers(403, "Hutch.Test", "GET /files?path=virus", box.envd(), nil)
	s.answers(400, "not among", "GET /files?path=/proc/self/cwd/virus", box.envd(), nil)
	s.answers(200, "root:", "GET /files?path=/etc/passwd", box.envd(), nil)
	s.answers(204, "", "POST /sandboxes/"+box.SandboxID+"/pause", s.keyed(), nil)
	if shown := h.must("session", "show", "--json", box.SandboxID); !strings.Contains(shown, "expires_at") {
		t.Errorf("a pause takes a sandbox past the policy's ttl: %s", shown)
	}
	// It was made, a command began and ended, and a cell ran.
	if log := mustRead(t, h.Work+"/audit.jsonl"); strings.Count(log, box.SandboxID) != 4 {
		t.Errorf("the audit log is %s", log)
	}
}
