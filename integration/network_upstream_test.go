package integration

import (
	"encoding/base64"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

// companyProxy opens tunnels to port 443 alone, as Squid does, and takes every name for one of two servers.
func companyProxy(secure, cleartext string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:p@ss")):
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.URL.Path == "/error":
			http.Error(w, "mailto:?body="+url.QueryEscape(r.Header.Get("Proxy-Authorization")), http.StatusServiceUnavailable)
		case r.Method != http.MethodConnect:
			(&httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.Host = cleartext }}).ServeHTTP(w, r)
		case !strings.HasSuffix(r.Host, ":443"):
			w.WriteHeader(http.StatusForbidden)
		default:
			server, _ := net.Dial("tcp", secure)
			defer server.Close()
			client, _, _ := http.NewResponseController(w).Hijack()
			defer client.Close()
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
			_, _ = io.Copy(server, client)
		}
	}
}

func TestNetworkThroughAnUpstreamProxy(t *testing.T) {
	t.Parallel()
	needRoot(t)
	needImages(t, "base")
	if !inOwnNetwork(t) {
		return
	}
	// Only the proxy can look this name up.
	const far = "far.example.com"
	h := newHome(t)
	secure, cleartext := newSecretServer(h, publicAddress+":443", http.HandlerFunc(greet)).startTLS(h), serveOutside(t, http.HandlerFunc(greet))
	proxy := newSecretServer(h, "127.0.0.1:0", companyProxy(secure.address(), cleartext.address()))
	proxy.Start()
	proxyURL, plain := "http://me:p%40ss@"+proxy.address(), h.Env
	through := append([]string{"--upstream-proxy", proxyURL}, secure.trusted...)
	run := func(script string, flags []string, allow ...string) result {
		return h.run(fields{"command": []string{"bash", "-c", script}, "allow_hosts": allow}, flags...)
	}
	expectAsked := func(host string) {
		t.Helper()
		if heard := proxy.take(); !strings.HasPrefix(heard, host) || host == "" && heard != "" {
			t.Errorf("want the proxy to be asked for %q, and it heard %q", host, heard)
		}
	}
	served := want{"stdout": servedText}

	for _, way := range []string{"https://", "http://", "--noproxy '*' https://", "--noproxy '*' http://"} {
		run("curl -fsS "+way+far, through, far).expect(t, served)
		expectAsked(far)
	}
	h.run(secretJob("base", curlWithKey+"https://"+far, far), through...).expect(t, served)
	if heard := proxy.take(); strings.Contains(heard, secretValue) || !strings.Contains(secure.take(), secretValue) {
		t.Errorf("want the value at the server alone; the proxy heard %s", heard)
	}
	run("env; cat /proc/*/environ /proc/*/cmdline; curl -s -X trace http://"+far, through, far).expect(t, want{"stdout lacks": "me:", "stdout has": "could show"})
	expectAsked("")

	h.run(secretJob("base", curlWithKey+"http://"+publicAddress, publicAddress), through...).expect(t, want{"stdout has": "no_proxy"})
	expectAsked("")
	run("curl -s http://"+far+"/error", through, far).expect(t, want{"stdout has": "Basic+(hidden)"})
	expectAsked(far)

	// curl would rewrite some of these names.
	for _, host := range []string{"private.example.com", "own.example.com", privateAddress, "167772167", "0xa.0.0.7", "intranet", "db.internal"} {
		ask := `at=${http_proxy#http://}; for r in "CONNECT $1:443" "GET http://$1/"; do exec 3<>/dev/tcp/${at/://}; printf '%s HTTP/1.0\r\n\r\n' "$r" >&3; head -n1 <&3 | cut -c10-12; done`
		run("set -- "+host+"; "+ask, through, "*").expect(t, want{"stdout": "403\n403\n", "denies": host})
		expectAsked("")
	}
	for _, way := range []string{"https://other.example.com", "http://other.example.com", "--noproxy '*' -H 'Host: other.example.com' http://" + far} {
		run("curl -fsS "+way, through, far).expect(t, want{"status": "failed"})
		expectAsked("")
	}
	run("curl -fsS https://"+far+":8443", through, far).expect(t, want{"status": "failed", "warnings.0 has": "403 Forbidden for " + far + ":8443"})
	for _, scheme := range []string{"https://", "http://"} {
		run("curl -fsS "+scheme+far, []string{"--upstream-proxy", proxy.address()}, far).expect(t, want{"status": "failed", "warnings.0 has": "USER:PASSWORD"})
	}
	run("curl -fsS https://"+far, []string{"--upstream-proxy", "http://me:word@127.0.0.1:1"}, far).
		expect(t, want{"status": "failed", "warnings.0 has": "could not reach the upstream proxy", "warnings.0 lacks": "word"})
	proxy.take()

	fromEnv := append([]string{"--upstream-proxy", "env"}, secure.trusted...)
	run("curl -fsS https://other.example.com", fromEnv, "*").expect(t, want{"stdout": servedText, "warnings.0 has": "dials directly"})
	h.Env = append(slices.Clone(plain), "HTTPS_PROXY="+proxyURL, "no_proxy=packages.example.com")
	run("curl -fsS https://other.example.com", secure.trusted, "*").expect(t, served)
	expectAsked("")
	run("curl -fsS https://other.example.com", fromEnv, "*").expect(t, served)
	expectAsked("other.example.com")
	run("curl -fsS https://packages.example.com", fromEnv, "*").expect(t, served)
	expectAsked("")

	h.Env = plain
	id := h.session(slices.Concat(baseSession, through, []string{"--allow-host", far})...)
	fork := strings.TrimSpace(h.must("session", "fork", id))
	h.must("session", "checkpoint", id)
	h.must("session", "rollback", id)
	for _, each := range []string{id, fork} {
		h.step(each, "curl -fsS https://"+far).expect(t, served)
		expectAsked(far)
	}
	h.must("session", "rm", fork)

	secureProxy := newSecretServer(h, "127.0.0.1:0", companyProxy(secure.address(), cleartext.address())).startTLS(h)
	for _, scheme := range []string{"https://", "http://"} {
		run("curl -fsS "+scheme+far, append([]string{"--upstream-proxy", "https://me:p%40ss@" + secureProxy.address()}, secure.trusted...), far).expect(t, served)
	}
}

func TestNetworkTrustsAFileOfAuthoritiesAsItIsSaved(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	server := serveSecretly(h, http.HandlerFunc(greet))
	windows := "\ufeff" + strings.ReplaceAll(server.certificate(), "\n", "\r\n")
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))
	j := fields{"command": []string{"sh", "-c", "curl -fsS " + server.URL + " && ! grep -rs PRIVATE /dev/hutch/trust"}, "allow_hosts": []string{server.address()}}
	h.run(j).expect(t, want{"status": "failed", "stderr has": "certificate"})
	for _, saved := range []string{windows, string(wide), string(server.Certificate().Raw), "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n\n" + server.certificate()} {
		h.run(j, "--ca-file", h.write("saved", saved)).expect(t, want{"stdout": servedText})
	}
}
