package integration

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// networkClient is a real program that prints servedText if it can reach $URL, trusting the certificate in $CA.
type networkClient struct {
	image, script string
	// ignoresProxy marks a program that connects by itself.
	ignoresProxy bool
}

func networkClients() map[string]networkClient {
	return map[string]networkClient{
		"curl": {image: "polyglot", script: `CURL_CA_BUNDLE=$CA curl -fsS "$URL/file"`},
		"git":  {image: "polyglot", script: `GIT_SSL_CAINFO=$CA git clone -q "$URL/git" clone && cat clone/greeting`},
		"pip":  {image: "python", script: `PIP_CERT=$CA pip install --index-url "$URL/simple" greeting && python3 -m greeting`},
		"npm": {image: "javascript", script: `NODE_EXTRA_CA_CERTS=$CA npm install --registry "$URL/npm" greeting &&
			node -e 'require("greeting")'`},
		"apt": {image: "base", script: `mkdir -p lists/partial && echo "deb [trusted=yes] $URL/apt /" >sources.list &&
			set -- -o Dir::Etc::SourceList=$PWD/sources.list -o Dir::Etc::SourceParts=- -o Dir::State::Lists=$PWD/lists \
				-o Dir::Cache=$PWD -o Acquire::https::CAInfo=$CA &&
			apt-get "$@" update && apt-get "$@" download greeting && cat greeting_1_all.deb`},
		"fetch": {image: "javascript", ignoresProxy: true, script: `NODE_EXTRA_CA_CERTS=$CA node -e '
			fetch(process.env.URL + "/file").then(r => r.text()).then(console.log)'`},
	}
}

func (c networkClient) job(url, certificate string, allow ...string) fields {
	return fields{
		"image": c.image, "command": []string{"sh", "-c", c.script}, "allow_hosts": allow,
		"env":     fields{"URL": url, "CA": "/tmp/ca.pem"},
		"files":   []fields{{"path": "/tmp/ca.pem", "content": certificate}},
		"limits":  fields{"timeout": patience.String()},
		"collect": fields{"paths": []string{}},
	}
}

// countingServer is a test's own server, which knows how many connections reached it.
type countingServer struct {
	*httptest.Server
	connections atomic.Int32
}

// newCountingServer listens, but does not yet serve.
func newCountingServer(t *testing.T, address string, handler http.Handler) *countingServer {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	check(t, err)
	s := &countingServer{}
	s.Server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}}}
	t.Cleanup(s.Close)
	return s
}

// serveOutside starts a server on a loopback address that a sandbox does not take for its own.
func serveOutside(t *testing.T, handler http.Handler) *countingServer {
	t.Helper()
	s := newCountingServer(t, "127.0.0.2:0", handler)
	s.Start()
	return s
}

func (s *countingServer) address() string { return s.Listener.Addr().String() }

func (s *countingServer) expectUnreached(t *testing.T) {
	t.Helper()
	if n := s.connections.Load(); n > 0 {
		t.Errorf("%d connections reached %s, which is not allowed", n, s.address())
	}
}

func TestNetworkClientsReachOnlyTheAllowedServer(t *testing.T) {
	t.Parallel()
	packages := packageHandler(t)
	for name, client := range networkClients() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t, client.image)
			allowed, other := serveOutside(t, packages), serveOutside(t, packages)

			h.run(client.job(allowed.URL, "", allowed.address())).
				expect(t, want{"stdout has": servedText, "denied": []any{}, "isolation.network": "allow_list"})

			refused := want{"status": "failed", "stdout lacks": servedText}
			if !client.ignoresProxy {
				refused["denies"] = other.address()
			}
			h.run(client.job(other.URL, "", allowed.address())).expect(t, refused)
			other.expectUnreached(t)
		})
	}
}

func TestNetworkByAddressBelongsToOneJob(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"python"}, func(t *testing.T, _ *home, run runner) {
		greeting := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, servedText) })
		first, second := serveOutside(t, greeting), serveOutside(t, greeting)
		get := func(s *countingServer, allow ...string) result {
			code := "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())"
			return run(fields{"language": "python", "code": code, "args": []string{s.URL}, "allow_hosts": allow})
		}
		get(first, first.address()).expect(t, want{"stdout has": servedText})
		get(second, first.address()).expect(t, want{"status": "failed", "denied": []fields{{"kind": "host", "name": second.address(), "count": 1}}})
		get(second, "*").expect(t, want{"status": "failed", "denies": second.address()})
		get(second).expect(t, want{"status": "failed", "isolation.network": "none", "denied": []any{}})
		second.expectUnreached(t)
		get(second, second.address()).expect(t, want{"stdout has": servedText, "denied": []any{}})
		get(first, second.address()).expect(t, want{"status": "failed", "denies": first.address()})
	})
}

func TestNetworkOfASession(t *testing.T) {
	t.Parallel()
	h := newHome(t, "polyglot")
	var open atomic.Int32
	endless := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		open.Add(1)
		defer open.Add(-1)
		<-r.Context().Done()
	})
	allowed, other := serveOutside(t, packageHandler(t)), serveOutside(t, endless)
	waiting := serveOutside(t, endless)
	id := h.session("--image", "polyglot", "--allow-host", allowed.address(), "--allow-host", waiting.address(),
		"--setup", "curl -fsS -o fetched "+allowed.URL+"/file")
	step := func(script string) result {
		return h.run(fields{"session_id": id, "command": []string{"sh", "-c", script}})
	}

	step("cat fetched").expect(t, want{"stdout": servedText})
	step("curl -fsS "+other.URL).expect(t, want{"status": "failed", "denies": other.address()})
	step("curl -fsS "+allowed.URL+"/file").expect(t, want{"stdout": servedText, "denied": []any{}})
	h.run(fields{"session_id": id, "command": []string{"curl", other.URL}, "allow_hosts": []string{other.address()}}).
		expect(t, want{"status": "invalid_job"})
	other.expectUnreached(t)

	step("curl "+waiting.URL+" & curl --noproxy '*' "+waiting.URL+" &").expect(t, want{})
	eventually(t, "both requests arrive", func() bool { return open.Load() == 2 })
	h.must("session", "rm", id)
	eventually(t, "the connections end with the session", func() bool { return open.Load() == 0 })
}

func TestNetworkRefusesABadAllowList(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	server := serveOutside(t, http.NotFoundHandler())
	out := h.call("exec", "--allow-host", server.URL, "--", "echo", "ran")
	if out.code != 125 || out.stdout != "" || !strings.Contains(out.stderr, "no scheme") {
		t.Errorf("a URL in place of a host gave %+v", out)
	}
}
