package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/netns"
)

// served is a Relay in a network namespace of the test's own. Whatever it dials, it gets the test's server.
type served struct {
	*Relay
	t      *testing.T
	inside netns.Namespace
}

func newNamespace(t *testing.T) netns.Namespace {
	t.Helper()
	current, err := os.Open("/proc/self/ns/net")
	if err != nil {
		t.Fatal(err)
	}
	defer current.Close()
	var made netns.Namespace
	err = netns.Namespace{File: current}.Do(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		if made.File, err = os.Open("/proc/thread-self/ns/net"); err != nil {
			return err
		}
		return netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}})
	})
	if errors.Is(err, unix.EPERM) && os.Getenv("CI") != "true" {
		t.Skip("making a network namespace needs root")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = made.File.Close() })
	return made
}

const nameServerAddress = "127.0.0.53:53"

func serve(t *testing.T, server net.Addr, allow ...string) served {
	t.Helper()
	s := served{relayOn(t, &fakeNetwork{}, allow...), t, newNamespace(t)}
	s.outside.resolve = func(context.Context, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("192.0.2.1")}, nil
	}
	s.outside.dial = func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.String())
	}
	serveNames := func() error {
		queries, err := net.ListenPacket("udp", nameServerAddress)
		if err != nil {
			return err
		}
		defer queries.Close()
		socket, err := queries.(*net.UDPConn).File()
		if err == nil {
			s.ServeNames(socket)
			err = socket.Close()
		}
		return err
	}
	if err := errors.Join(s.ServeIn(s.inside.File), s.inside.Do(serveNames)); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s served) tryDial(network, address string) (conn net.Conn, err error) {
	err = s.inside.Do(func() error {
		conn, err = new(net.Dialer).DialContext(s.t.Context(), network, address)
		return err
	})
	return conn, err
}

func (s served) dial(network, address string) net.Conn {
	s.t.Helper()
	conn, err := s.tryDial(network, address)
	if err != nil {
		s.t.Fatal(err)
	}
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// exchange sends all of request, shuts its side and returns all of the answer.
func (s served) exchange(address, request string) string {
	conn := s.dial("tcp", address)
	_, _ = io.WriteString(conn, request)
	_ = conn.(*net.TCPConn).CloseWrite()
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func (s served) proxied(request string) (status int, body string) {
	s.t.Helper()
	conn := s.dial("tcp", proxyAddress)
	_, _ = io.WriteString(conn, request)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

func (s served) lookUp(name string) (reply dnsmessage.Message) {
	s.t.Helper()
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name + "."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	query, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	conn, packet := s.dial("udp", nameServerAddress), make([]byte, largestQuery)
	_, _ = conn.Write([]byte("no query"))
	_, _ = conn.Write(query)
	n, err := conn.Read(packet)
	if err = errors.Join(err, reply.Unpack(packet[:n])); err != nil {
		s.t.Fatal(err)
	}
	return reply
}

// counter starts a server that greets, and at the end of the stream says how many bytes came.
func counter(t *testing.T) net.Addr {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.WriteString(conn, ">")
				n, _ := io.Copy(io.Discard, conn)
				fmt.Fprint(conn, n)
			}()
		}
	}()
	return listener.Addr()
}

// open returns a connection to the counter that is known to be relayed.
func (s served) open() net.Conn {
	s.t.Helper()
	conn := s.dial("tcp", "10.0.0.5:1")
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		s.t.Fatal(err)
	}
	return conn
}

func TestPlainHTTP(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s %v", r.Host, r.RequestURI, body, r.Header)
	}))
	defer server.Close()
	s := serve(t, server.Listener.Addr(), "a.test:80")
	for _, c := range []struct {
		request string
		status  int
		body    string
	}{
		// The Host header cannot pick another site at the same address, and the proxy adds nothing about the host.
		{"POST http://a.test/%2F?a;b HTTP/1.1\r\nHost: b.test\r\nProxy-Connection: x\r\nContent-Length: 2\r\n\r\nhi", 200, "a.test /%2F?a;b hi map[Content-Length:[2]]"},
		{"GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", 403, "b.test:80 is not in allow_hosts"},
		{"GET http://a.test@b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", 403, "b.test:80 is not in allow_hosts"},
		{"CONNECT a.test:443 HTTP/1.1\r\n\r\n", 403, "a.test:443 is not in allow_hosts"},
		{"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n", 400, "whole http:// URL"},
		{"GET ftp://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", 400, "whole http:// URL"},
		{"\x16\x03\x01 no HTTP\r\n\r\n", 400, ""},
		{"GET http://a.test/ HTTP/1.1\r\nX: " + strings.Repeat("x", largestHeader+8192) + "\r\n\r\n", 431, ""},
	} {
		if status, body := s.proxied(c.request); status != c.status || !strings.Contains(body, c.body) {
			t.Errorf("%.60q: %d %q, want %d %q", c.request, status, body, c.status, c.body)
		}
	}
	if got, want := deniedNames(s.Relay), "a.test:443 x1, b.test x2"; got != want {
		t.Errorf("denied %q, want %q", got, want)
	}
}

func TestConnectCarriesEarlyBytesAndTheEndOfTheStream(t *testing.T) {
	s := serve(t, counter(t), "a.test")
	got := s.exchange(proxyAddress, "CONNECT a.test:5432 HTTP/1.1\r\n\r\n"+strings.Repeat("x", 1_000_000))
	if want := "HTTP/1.1 200 Connection established\r\n\r\n>1000000"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestExactHostsNeedNoProxy(t *testing.T) {
	s := serve(t, counter(t), "a.test:5432", "A.test:5432", "a.test", "10.0.0.5:6379", "localhost:81", "127.0.0.1:81", "localhost:82")
	standIn, name, _ := strings.Cut(s.Hosts(), " ")
	if name != "a.test\n" {
		t.Fatalf("hosts: %q", s.Hosts())
	}
	for _, address := range []string{standIn + ":5432", standIn + ":443", "10.0.0.5:6379", "127.0.0.1:81", "127.0.0.1:82"} {
		if got := s.exchange(address, "ping"); got != ">4" {
			t.Errorf("%s answered %q", address, got)
		}
	}
	for _, address := range []string{"10.0.0.5:6380", "10.0.0.6:6379"} {
		if _, err := s.tryDial("tcp", address); err == nil {
			t.Errorf("%s is open", address)
		}
	}
}

func TestNameServerAnswersFromTheListAlone(t *testing.T) {
	t.Setenv(connectionsVariable, "2")
	s := serve(t, counter(t), "*.a.test:5432")
	standIn := netip.AddrFrom4(s.lookUp("DB.a.test").Answers[0].Body.(*dnsmessage.AResource).A)
	if got := s.exchange(standIn.String()+":5432", "ping"); got != ">4" {
		t.Errorf("the stand-in answered %q", got)
	}
	if code := s.lookUp("b.test").RCode; code != dnsmessage.RCodeNameError || deniedNames(s.Relay) != "b.test x1" {
		t.Errorf("a name that is not allowed got %v", code)
	}
	var last dnsmessage.Message
	for i := range 3 {
		last = s.lookUp(fmt.Sprintf("h%d.a.test", i))
	}
	if last.RCode != dnsmessage.RCodeServerFailure || deniedNames(s.Relay) != tooManyName+" x1" {
		t.Errorf("a name past the limit got %v", last.RCode)
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	t.Setenv(connectionsVariable, "2")
	s := serve(t, counter(t), "10.0.0.5:1")
	first := s.open()
	s.open()
	if got := s.exchange("10.0.0.5:1", ""); got != "" {
		t.Errorf("a third connection got %q", got)
	}
	if status, body := s.proxied(""); status != http.StatusServiceUnavailable || !strings.Contains(body, connectionsVariable) {
		t.Errorf("the proxy answered %d %q", status, body)
	}
	if got := deniedNames(s.Relay); got != tooManyName+" x2" {
		t.Errorf("denied %q", got)
	}
	_ = first.Close()
	for deadline := time.Now().Add(time.Minute); len(s.slots) == 2 && time.Now().Before(deadline); {
		runtime.Gosched()
	}
	s.open()
}

func TestCloseEndsEverything(t *testing.T) {
	s := serve(t, counter(t), "10.0.0.5:1")
	conns := []net.Conn{s.dial("tcp", proxyAddress), s.open()}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	for _, conn := range conns {
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the connection to %s is still open", conn.RemoteAddr())
		}
		if _, err := s.tryDial("tcp", conn.RemoteAddr().String()); err == nil {
			t.Errorf("%s still listens", conn.RemoteAddr())
		}
	}
}

func TestLoopbackBypassesTheProxyUnlessTheListClaimsIt(t *testing.T) {
	for entry, want := range map[string]bool{"a.test": true, "127.0.0.1:80": true, "127.0.0.1": false} {
		if env := relayOn(t, &fakeNetwork{}, entry).Env(); strings.Contains(env["NO_PROXY"], "127.0.0.1") != want {
			t.Errorf("with %q, NO_PROXY is %q", entry, env["NO_PROXY"])
		}
	}
}
