package integration

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestSecretGoesOnlyToItsHost(t *testing.T) {
	t.Parallel()
	needRoot(t)
	needImages(t, "python")
	if !inOwnNetwork(t) {
		return
	}
	// One server answers for both names, as a CDN's does.
	const own, other = "packages.example.com", "other.example.com"
	h, routes := newHome(t), http.NewServeMux()
	routes.HandleFunc("/", greet)
	routes.Handle("/away", http.RedirectHandler("https://"+other+"/", http.StatusFound))
	secure, cleartext := newSecretServer(h, publicAddress+":443", routes).startTLS(h), newSecretServer(h, publicAddress+":80", routes)
	cleartext.Start()
	run := func(script string, flags ...string) result {
		j := secretJob("python", script, own)
		j["allow_hosts"] = []string{other, publicAddress}
		return h.run(j, flags...)
	}
	// raw sends requests over one connection, with a TLS name of its choice.
	raw := func(dialled, name string, requests ...string) result {
		return run(fmt.Sprintf(`python3 - <<'END'
import http.client, json, os, socket, ssl
context = ssl.create_default_context()
context.check_hostname = False
connection = context.wrap_socket(socket.create_connection((%q, 443)), server_hostname=%q or None)
for request in json.loads(r'''%s'''):
    connection.sendall((request + "\r\nAuthorization: " + os.environ["KEY"] + "\r\n\r\n").encode())
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    reply.read()
    print(reply.status, end=" ")
END`, dialled, name, jobLine(t, requests)), secure.trusted...)
	}
	get := func(target, host string) string { return "GET " + target + " HTTP/1.1\r\nHost: " + host }
	expectOnly := func(count int) {
		t.Helper()
		if heard := secure.take(); strings.Count(heard, secretValue) != count || strings.Count(heard, own+" / ") != count {
			t.Errorf("want the value %d times, and only for its host; the server heard:\n%s", count, heard)
		}
	}

	raw(own, own, get("/", own), get("/", other), get("https://"+other+"/", own), get("x:https://"+other+"/", own), get("/", own+":8443"), get("/", own)).
		expect(t, want{"stdout": "200 421 421 421 421 200 ", "secret_uses": []fields{{"name": "KEY", "host": own, "count": 2}}})
	expectOnly(2)
	for _, name := range []string{other, ""} {
		raw(own, name, get("/", own)).expect(t, want{"status": "failed", "warnings.0 has": "TLS name"})
		expectOnly(0)
	}
	for _, dialled := range []string{other, publicAddress} {
		raw(dialled, own, get("/", own)).expect(t, want{"stdout": "200 "})
		secure.expectHeard(t, false)
	}
	run(curlWithKey+"--location-trusted https://"+own+"/away", secure.trusted...).expect(t, want{"stdout": servedText})
	if _, redirected, _ := strings.Cut(secure.take(), other); !strings.Contains(redirected, "hutch-secret-KEY") {
		t.Errorf("after the redirect the server heard %q", redirected)
	}
	run(`curl -sS -d "$KEY" "https://`+own+`/?key=$KEY"`, secure.trusted...).expect(t, want{"stdout": servedText})
	secure.expectHeard(t, false)

	// The authority of the sandbox has signed for one host, and the other's TLS is the server's own.
	issuer := func(host string) string { return "curl -svk https://" + host + " 2>&1 | grep -c 'issuer: CN=hutch'; " }
	run(issuer(own)+issuer(other)+"true", secure.trusted...).expect(t, want{"stdout": "1\n0\n"})
	secure.take()

	run(curlWithKey+"https://"+own).expect(t, want{"stdout has": "--ca-file", "warnings.0 has": "does not trust"})
	expectOnly(0)
	run(curlWithKey+`-H "X: $(for i in {1..16}; do printf "$KEY"; done)" https://`+own, secure.trusted...).expect(t, want{"stdout has": "more than 16"})
	expectOnly(0)

	for _, way := range []string{"", "--noproxy '*' ", "--proxytunnel "} {
		run(curlWithKey+way+"http://"+own).expect(t, want{"stdout": servedText})
		cleartext.expectHeard(t, false)
		h.run(secretJob("python", curlWithKey+way+"http://"+publicAddress, publicAddress)).expect(t, want{"stdout": servedText})
		cleartext.expectHeard(t, true)
	}
	h.run(secretJob("python", curlWithKey+"--noproxy '*' -H 'Host: "+other+"' http://"+publicAddress, publicAddress)).expect(t, want{"stdout has": "must name that host"})
	if heard := cleartext.take(); heard != "" {
		t.Errorf("the server heard %s", heard)
	}
}

func TestSecretThatIsEchoedBecomesThePlaceholder(t *testing.T) {
	t.Parallel()
	h, routes := newHome(t, "base"), http.NewServeMux()
	routes.HandleFunc("/plain", echoKey)
	routes.HandleFunc("/gzip", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		compressed := gzip.NewWriter(w)
		_, _ = io.WriteString(compressed, strings.Repeat("x", 100_000)+secretValue)
		_ = compressed.Close()
	})
	routes.HandleFunc("/large", func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(strings.Repeat(strings.Repeat("x", 9973)+secretValue+"\n", 300)))
	})
	routes.HandleFunc("/brotli", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "br")
		_, _ = io.WriteString(w, "unreadable")
	})
	routes.HandleFunc("/asked", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Asked", r.Header.Get("Accept-Encoding"))
		_, _ = fmt.Fprintf(w, "[%s %s]", r.Header.Get("Accept-Encoding"), r.Header.Get("Upgrade"))
	})
	routes.HandleFunc("/halves", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<"+secretValue[:20])
		w.(http.Flusher).Flush()
		time.Sleep(300 * time.Millisecond)
		_, _ = io.WriteString(w, secretValue[20:]+">")
	})
	routes.HandleFunc("/spellings", func(w http.ResponseWriter, _ *http.Request) {
		quoted, _ := json.Marshal(secretValue)
		_, _ = fmt.Fprint(w, url.QueryEscape(secretValue), " ", strings.ReplaceAll(string(quoted), "/", `\/`), " ", strings.NewReplacer("+", "%2b", "=", "%3d").Replace(secretValue))
	})
	routes.HandleFunc("/stored", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, base64.StdEncoding.EncodeToString([]byte("someone:"+secretValue)))
	})
	routes.HandleFunc("/around", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", "early "+secretValue)
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "Late")
		_, _ = io.WriteString(w, "body")
		w.Header().Set("Late", "late "+secretValue)
	})
	routes.HandleFunc("/raw", func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, strings.ReplaceAll(r.URL.Query().Get("reply"), "VALUE", secretValue))
	})
	server := serveSecretly(h, routes)
	raw := func(reply string) string { return " $URL/raw?reply=" + url.QueryEscape(reply) }
	// A placeholder shows as $KEY.
	for command, has := range map[string]string{
		curlWithKey + "-i $URL/plain":                             "X-Seen: Bearer $KEY",
		curlWithKey + "$URL/plain":                                "Bearer $KEY",
		`curl -sS -u "me:$KEY" $URL/plain | cut -c7- | base64 -d`: "me:$KEY",
		"curl -sS --compressed -I $URL/asked":                     "X-Asked: identity",
		`curl -sS $URL/stored`:                                    "$KEY",
		"curl -sS --compressed $URL/gzip | tail -c 99":            "xx$KEY",
		"curl -sS $URL/large | tr -d x | uniq -c":                 "300 $KEY\n",
		"curl -sS $URL/brotli":                                    "could hide a secret",
		"curl -sS --http2 -H 'Connection: Upgrade' -H 'Upgrade: h2c' -H 'Accept-Encoding: br' $URL/asked": "[identity ]",
		"curl -sS $URL/halves":            "<$KEY>",
		"curl -sS $URL/spellings":         `$KEY "$KEY" $KEY`,
		"curl -sS -i $URL/around":         "early $KEY",
		"curl -sS -D - $URL/around":       "late $KEY",
		"curl -sS" + raw("VALUE\r\n\r\n"): "$KEY",
		"curl -s" + raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ncut\n"+secretValue[:20]) + " || echo broken": "cut\nbroken",
		"curl -si -H 'Connection: Upgrade' -H 'Upgrade: websocket'" +
			raw("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSeen: VALUE\r\n\r\n") + " || true": "Seen: $KEY",
	} {
		script := fmt.Sprintf(`URL=%s; { %s; } | sed "s/$KEY/\$KEY/g"`, server.URL, command)
		got := h.run(secretJob("base", script, server.address()), server.trusted...)
		if !strings.Contains(got.Stdout, has) || strings.Contains(got.raw, "7Hq2") {
			t.Errorf("%s: want %q and no value, got %s", command, has, got)
		}
	}
}

func TestSecretLetsRepliesStreamAndOtherProtocolsPass(t *testing.T) {
	t.Parallel()
	h, next := newHome(t, "base"), make(chan struct{}, 2)
	server := serveSecretly(h, needsKey(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, piece := range []string{"data: one\n\n", "unfinished", "end\n"} {
			_, _ = io.WriteString(w, piece)
			w.(http.Flusher).Flush()
			select {
			case <-next:
			case <-r.Context().Done():
			}
		}
	})))
	h.Env = append(h.Env, "KEY="+secretValue)
	p := h.spawn(withFlags(server.trusted, "exec", "--timeout", "none", "--secret", "KEY@"+server.address(), "--", "sh", "-c", curlWithKey+"-N "+server.URL)...)
	for _, piece := range []string{"data: one\n\n", "unfinished", "end\n"} {
		got := make([]byte, len(piece))
		if _, err := io.ReadFull(p.stdout, got); err != nil || string(got) != piece {
			t.Fatalf("want %q before the server goes on, got %q and %v", piece, got, err)
		}
		next <- struct{}{}
	}
	if out := p.wait(); out.code != 0 {
		t.Errorf("%+v", out)
	}

	for greeting, script := range map[string]string{"220 ready\n": "head -n1 <&3; echo $KEY >&3; cat <&3", "": "echo SSH-2.0-$KEY >&3; cat <&3"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer listener.Close()
		go func() {
			if conn, err := listener.Accept(); err == nil {
				defer conn.Close()
				var line string
				_, _ = io.WriteString(conn, greeting)
				_, _ = fmt.Fscanln(conn, &line)
				_, _ = io.WriteString(conn, "got "+strings.TrimPrefix(line, "SSH-2.0-"))
			}
		}()
		at := listener.Addr().String()
		h.run(secretJob("base", "exec 3<>/dev/tcp/"+strings.Replace(at, ":", "/", 1)+"; "+script, at)).expect(t, want{"stdout has": greeting + "got hutch-secret-KEY"})
	}
}
