package clamd

import (
	"io"
	"net"
	"strings"
	"testing"
)

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"/run/clamd.ctl": "unix /run/clamd.ctl", "clamd.sock": "unix clamd.sock", "unix:///a:b": "unix /a:b", "unix:a": "unix a",
		"localhost:1": "tcp localhost:1", "tcp://[::1]:2": "tcp [::1]:2", "tcp://localhost": "tcp localhost:3310",
		"localhost:port": "", "localhost:70000": "", "http://localhost:1": "",
	} {
		got := ""
		if c, err := New(address); err == nil {
			got = c.network + " " + c.address
		}
		if got != want {
			t.Errorf("%q is %q, want %q", address, got, want)
		}
	}
}

// The real clamd is in the integration tests. These are the answers that it cannot be made to give.
func TestOnlyAClearAnswerCountsAsScanned(t *testing.T) {
	for reply, scanned := range map[string]bool{
		"stream: OK\x00": true, "": false, "stream: OK": false, "OK\x00": false, "stream:  FOUND\x00": false,
		"stream: Can't allocate memory ERROR\x00": false, strings.Repeat("x", 2*maxReply) + "\x00": false,
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			defer listener.Close()
			if conn, err := listener.Accept(); err == nil {
				defer conn.Close()
				_, _ = io.CopyN(io.Discard, conn, int64(len("zINSTREAM\x00size"+"content"+"size")))
				_, _ = io.WriteString(conn, reply)
			}
		}()
		c, _ := New(listener.Addr().String())
		if signature, err := c.Scan(t.Context(), io.NewSectionReader(strings.NewReader("content"), 0, 7)); (err == nil) != scanned || signature != "" {
			t.Errorf("%.40q gave %q, %v", reply, signature, err)
		}
	}
}
