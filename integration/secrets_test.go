package integration

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hutch/hutch/runtime/job"
)

const secretValue = "sk-live/7Hq2+Zx9=Tn4vB8mW1cR6y"

// secretServer is a TLS server on loopback that keeps the headers which reach it.
type secretServer struct {
	*countingServer
	// trusted are the flags by which hutch trusts it.
	trusted []string
	mutex   sync.Mutex
	heard   strings.Builder
}

func newSecretServer(h *home, address string, handler http.Handler) *secretServer {
	s := &secretServer{}
	s.countingServer = newCountingServer(h.t, address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		fmt.Fprintln(&s.heard, r.Host, r.RequestURI, r.Header)
		s.mutex.Unlock()
		handler.ServeHTTP(w, r)
	}))
	return s
}

func (s *secretServer) startTLS(h *home) *secretServer {
	s.StartTLS()
	s.trusted = []string{"--ca-file", h.write("ca.pem", s.certificate())}
	return s
}

func serveSecretly(h *home, handler http.Handler) *secretServer {
	return newSecretServer(h, "127.0.0.1:0", handler).startTLS(h)
}

func (s *secretServer) certificate() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}

// take returns what it has heard since the last time.
func (s *secretServer) take() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer s.heard.Reset()
	return s.heard.String()
}

func (s *secretServer) expectHeard(t *testing.T, value bool) {
	t.Helper()
	if heard := s.take(); heard == "" || strings.Contains(heard, secretValue) != value {
		t.Errorf("want a request, and the value in it to be %v; the server heard %q", value, heard)
	}
}

func secretJob(image, script string, hosts ...string) fields {
	return fields{
		"image": image, "command": []string{"bash", "-c", script}, "limits": fields{"timeout": patience.String()},
		"secrets": []fields{{"name": "KEY", "value": secretValue, "hosts": hosts}},
	}
}

// needsKey takes it as a token or as a password.
func needsKey(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secretValue && r.Header.Get("Authorization") != "Bearer "+secretValue {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "wrong key", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func greet(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, servedText) }

const curlWithKey = `curl -sS -H "Authorization: Bearer $KEY" `

func TestSecretServesEachClientWithNoSetUp(t *testing.T) {
	t.Parallel()
	packages := needsKey(packageHandler(t))
	for name, script := range map[string]string{
		"curl":       curlWithKey + `-f https://$AT/file`,
		"curl basic": `curl -fsS -u "me:$KEY" --noproxy '*' https://$AT/file`,
		"git":        `git clone -q "https://me:$KEY@$AT/git" clone && cat clone/greeting`,
		"pip":        `pip install -q --target . --index-url "https://me:$KEY@$AT/simple" greeting && python3 -m greeting`,
		"npm":        `echo "//$AT/:_authToken=$KEY" >.npmrc && npm install --no-audit --registry "https://$AT/npm" greeting && node -e 'require("greeting")'`,
		"python": `python3 -c 'import os, urllib.request as u; e = os.environ
print(u.urlopen(u.Request("https://" + e["AT"] + "/file", headers={"Authorization": "Bearer " + e["KEY"]})).read())'`,
		"node": `node -e 'const e = process.env
			fetch("https://" + e.AT + "/file", {headers: {Authorization: "Bearer " + e.KEY}}).then(r => r.text()).then(console.log)'`,
		"go": `echo 'package main; import ("io"; "net/http"; "os")
			func main() {
				reply, err := http.Get("https://me:" + os.Getenv("KEY") + "@" + os.Getenv("AT") + "/file")
				if err != nil { panic(err) }
				io.Copy(os.Stdout, reply.Body)
			}' >get.go && go run get.go`,
		"java": `echo 'import java.net.*; import java.net.http.*;
			class Get { public static void main(String[] a) throws Exception {
				var request = HttpRequest.newBuilder(URI.create("https://" + System.getenv("AT") + "/file")).header("Authorization", "Bearer " + System.getenv("KEY"));
				System.out.println(HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
			} }' >Get.java && java Get.java`,
		"apt": `mkdir -p lists/partial && echo "deb [trusted=yes] https://me:$KEY@$AT/apt /" >sources.list &&
			set -- -o Dir::Etc::SourceList=$PWD/sources.list -o Dir::Etc::SourceParts=- -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD &&
			apt-get "$@" update && apt-get "$@" download greeting && cat greeting_1_all.deb`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t, "polyglot")
			server := serveSecretly(h, packages)
			j := secretJob("polyglot", script, server.address())
			j["env"], j["limits"] = fields{"AT": server.address()}, fields{"timeout": patience.String(), "memory": "1g"}
			// This trusts the server for hutch alone, so the client must trust the sandbox's own authority.
			h.Env = append(h.Env, "SSL_CERT_FILE="+server.trusted[1])
			got := h.run(j)
			got.expect(t, want{"stdout has": servedText, "stderr": "", "denied": []any{}, "secret_uses.0.name": "KEY"})
			if strings.Contains(got.raw, secretValue) {
				t.Errorf("the Result has the value: %s", got)
			}
		})
	}
}

// searchEverything is given the value backwards, so that its own memory does not hold it.
const searchEverything = `
import os, re, sys, urllib.request
backwards, found, searched = sys.argv[1].encode(), [], 0
def search(name, data):
    global searched
    searched += len(data) > 0
    if backwards in data[::-1] or name.startswith("/dev/hutch/trust") and b"PRIVATE" in data: found.append(name)
reply = urllib.request.urlopen(urllib.request.Request(sys.argv[2], headers={"Authorization": "Bearer " + os.environ["KEY"]}))
search("reply", str(reply.headers).encode() + reply.read())
paths = [os.path.join(folder, name) for top in ["/etc", "/home", "/tmp", "/dev/hutch", "/var", "/run"] for folder, _, names in os.walk(top) for name in names]
pids = [pid for pid in os.listdir("/proc") if pid.isdigit()]
for path in paths + [f"/proc/{pid}/{name}" for pid in pids for name in ["environ", "cmdline", "mountinfo", "status"]]:
    try:
        if os.path.isfile(path): search(path, open(path, "rb").read())
    except OSError: pass
for pid in pids:
    try:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", open(f"/proc/{pid}/maps").read(), re.M):
            with open(f"/proc/{pid}/mem", "rb", 0) as memory:
                memory.seek(int(start, 16))
                search("memory of " + pid, memory.read(int(end, 16) - int(start, 16)))
    except OSError: pass
print(found if searched > 100 else "too little was searched")
`

func echoKey(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Seen", r.Header.Get("Authorization"))
	_, _ = io.WriteString(w, r.Header.Get("Authorization"))
}

func TestSecretIsNowhereInsideAndChangesNoFile(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"python"}, func(t *testing.T, h *home, run runner) {
		server := serveSecretly(h, needsKey(http.HandlerFunc(echoKey)))
		backwards := []byte(secretValue)
		slices.Reverse(backwards)
		j := secretJob("python", "", server.address())
		delete(j, "command")
		j["language"], j["code"], j["args"], j["user"] = "python", searchEverything, []string{string(backwards), server.URL}, "root"
		j["collect"] = fields{"paths": []string{"/"}, "store": false}
		run(j, server.trusted...).expect(t, want{"stdout": "[]\n", "files": []any{}, "secret_uses": []fields{{"name": "KEY", "host": "127.0.0.1", "count": 1}}})

		j["env"] = fields{"PLAIN": secretValue}
		run(j, server.trusted...).expect(t, want{"stdout has": "memory of"})

		const authority = "md5sum </dev/hutch/trust/added.pem"
		if first, second := run(secretJob("python", authority, server.address())), run(secretJob("python", authority, server.address())); first.Stdout == second.Stdout {
			t.Errorf("two sandboxes have one authority:\n%s%s", first, second)
		}
		run(fields{"image": "python", "command": []string{"sh", "-c", "cat /dev/hutch/trust/* 2>&-; echo $KEY$SSL_CERT_FILE"}, "allow_hosts": []string{server.address()}}).
			expect(t, want{"stdout": "\n"})
	})
}

func (h *home) expectNowhereOnDisk(value string) {
	h.t.Helper()
	check(h.t, filepath.WalkDir(h.Base, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(value)) {
				h.t.Errorf("%s has the value", path)
			}
		}
		return nil
	}))
}

func TestLiveSecretOfASession(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	server := serveSecretly(h, needsKey(http.HandlerFunc(echoKey)))
	log, plain, spec := h.Work+"/audit.jsonl", h.Env, "KEY@"+server.address()
	withKey := func(value string, do func()) {
		h.Env = append(slices.Clone(plain), "KEY="+value)
		defer func() { h.Env = plain }()
		do()
	}
	var id string
	withKey(secretValue+"\r\n", func() {
		id = h.session(slices.Concat(baseSession, server.trusted, []string{"--secret", spec, "--audit-log", log})...)
	})
	call := func(id string) result { return h.step(id, curlWithKey+server.URL+" | tee reply") }
	served := want{"stdout has": "Bearer hutch-secret-KEY-", "secret_uses.0.count": 1}
	call(id).expect(t, served)

	h.must("session", "checkpoint", id)
	h.must("session", "rollback", id)
	call(id).expect(t, served)
	fork := strings.TrimSpace(h.must("session", "fork", id))
	call(fork).expect(t, served)
	h.must("session", "rm", fork)

	pid := h.show(id).PID
	if shown := h.must("session", "show", id) + contentOf(fmt.Sprintf("/proc/%d/environ", pid)) + contentOf(fmt.Sprintf("/proc/%d/cmdline", pid)); !strings.Contains(shown, spec) || strings.Contains(shown, secretValue) {
		t.Errorf("want the secret's name, and not its value: %q", shown)
	}
	h.expectNowhereOnDisk(secretValue)

	h.killSupervisor(id)
	server.take()
	remedy := "hutch session secret " + id + " " + spec
	call(id).expect(t, want{"stdout has": remedy, "warnings.0 has": remedy})
	if heard := server.take(); heard != "" {
		t.Errorf("a request went out without its value: %s", heard)
	}
	withKey("another value", func() { h.must("session", "secret", id, spec) })
	call(id).expect(t, want{"stdout has": "wrong key"})
	withKey(secretValue, func() { h.must(strings.Fields(remedy)[1:]...) })
	call(id).expect(t, served)

	// This use comes after the last step has ended.
	server.take()
	h.step(id, "(until [ -e go ]; do sleep 0.05; done; "+curlWithKey+server.URL+") >/dev/null 2>&1 &").expect(t, nil)
	h.must("session", "put", id, h.write("go", ""))
	eventually(t, "the request arrives", func() bool { return server.take() != "" })
	h.must("session", "rm", id)
	if uses := strings.Count(contentOf(log), `"secret_uses":[{"name":"KEY","host":"127.0.0.1","count":1}]`); uses != 6 {
		t.Errorf("the audit log has %d uses, not 6:\n%s", uses, contentOf(log))
	}
	h.expectNowhereOnDisk(secretValue)
}

func TestSecretSetLaterReachesARunningInterpreter(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	server := serveSecretly(h, needsKey(http.HandlerFunc(greet)))
	h.Env = append(h.Env, "KEY="+secretValue, "SSL_CERT_FILE="+server.trusted[1])
	id := h.session(append(slices.Clone(baseSession), "--image", "python", "--allow-host", server.address())...)
	cell := func(code string) result { return h.run(fields{"session_id": id, "language": "python", "code": code}) }
	cell("import os, urllib.request as u").expect(t, nil)

	if out := h.call("session", "secret", id, "KEY@127.0.0.1"); out.code != 125 || !strings.Contains(out.stderr, "--allow-host 127.0.0.1") {
		t.Errorf("a secret for more than the session allows gave %+v", out)
	}
	h.must("session", "secret", id, "KEY@"+server.address())
	get := func(headers string) result {
		return cell(fmt.Sprintf("print(u.urlopen(u.Request(%q, headers=%s)).read())", server.URL, headers))
	}
	get(`{"Authorization": "Bearer " + os.environ["KEY"]}`).expect(t, want{"stdout has": servedText})

	h.Env = append(h.Env, "WHOLE=Bearer "+secretValue)
	h.must("session", "secret", id, "WHOLE@"+server.address(), "--header", "Authorization")
	get(`{"Authorization": os.environ.get("WHOLE", "no variable")}`).expect(t, want{"stdout has": servedText, "secret_uses.0.name": "WHOLE"})

	step := fields{"session_id": id, "command": []string{"true"}, "secrets": []job.Secret{{Name: "KEY", Value: secretValue, Hosts: []string{server.address()}}}}
	h.run(step).expect(t, nil)
	h.run(step, server.trusted...).expect(t, want{"status": "invalid_job", "reason": "session_fixed"})
	step["secrets"] = []job.Secret{{Name: "KEY", Value: "another", Hosts: []string{server.address()}}}
	h.run(step).expect(t, want{"status": "invalid_job", "message has": "hutch session secret"})

	h.killSupervisor(id)
	h.Env = append(h.Env, "THIRD="+secretValue)
	h.must("session", "secret", id, "THIRD@"+server.address())
	if strings.Contains(contentOf(fmt.Sprintf("/proc/%d/environ", h.show(id).PID)), secretValue) {
		t.Error("the restarted supervisor has a value in its environment")
	}
}

func TestSecretThatIsMalformedIsRefusedUnquoted(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.Env = append(h.Env, "KEY="+secretValue, "LINES="+secretValue+"\nmore", "EMPTY=")
	policy, log := h.write("policy.json", `{"version": 1, "hosts": ["a.example"]}`), h.Work+"/audit.jsonl"
	for arguments, says := range map[string]string{
		"--secret KEY": "NAME@HOST",
		"--secret KEY=" + secretValue + "@a.example":  "NAME@HOST",
		"--secret ghp_7Hq2@a.example":                 "without a $",
		"--secret EMPTY@a.example":                    "export it",
		"--secret LINES@a.example":                    "one line",
		"--secret KEY@https://a.example":              "no scheme",
		"--secret KEY@*":                              "anybody's",
		"--secret KEY@*.com":                          "anybody's",
		"--secret KEY@a.example --env KEY":            "given twice",
		"--secret KEY@b.example --policy " + policy:   "policy does not allow",
		"--upstream-proxy socks5://me:7Hq2@a.example": "no HTTP proxy",
		"--upstream-proxy http://me:7Hq2/x@a.example": "percent-encoded",
		"--ca-file " + policy:                         "has no certificate",
		"--ca-file missing.pem":                       "check the path",
	} {
		out := h.call(slices.Concat([]string{"exec", "--audit-log", log}, strings.Fields(arguments), []string{"--", "echo", "ran"})...)
		if out.code != 125 || out.stdout != "" || !strings.Contains(out.stderr, says) || strings.Contains(out.stderr, "7Hq2") {
			t.Errorf("%s gave %+v", arguments, out)
		}
	}
	for _, written := range []string{
		`{"secrets": [{"name": "KEY", "value": "7Hq2" "hosts": []}]}`, `{"secrets": [{"name": "KEY", "value": ["7Hq2"]}]}`, `{"secrets": {"KEY": "7Hq2"}}`,
		`{"secrets": ["KEY=7Hq2"]}`, `{"secrets": [{"name": "KEY", "value": 7Hq2}]}`, `{"secrets": [{"name": "KEY", "value": "7Hq2"}]}`,
	} {
		if got := h.run(written, "--audit-log", log); got.Status != job.InvalidJob || strings.Contains(got.raw, "Hq2") {
			t.Errorf("%s gave %s", written, got)
		}
	}
	h.expectNowhereOnDisk("7Hq2")
}
