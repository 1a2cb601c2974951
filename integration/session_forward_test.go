package integration

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

// It answers on 8000 once the input has ended, and on IPv6's 8001 it upgrades and then speaks first.
const portServer = `
import socket, threading
def count(server):
    while True:
        conn, _ = server.accept()
        conn.sendall(conn.makefile("rb").read()[::-1]); conn.close()
threading.Thread(target=count, args=[socket.create_server(("127.0.0.1", 8000))]).start()
server = socket.create_server(("::1", 8001), family=socket.AF_INET6)
open("listening", "w").close()
conn, _ = server.accept()
stream = conn.makefile("rb")
while stream.readline().strip(): pass
conn.sendall(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n\x81\x02hi")
conn.shutdown(socket.SHUT_WR)
open("frames", "wb").write(stream.read())
`

func (h *home) forward(id, ports string) (*spawned, string) {
	h.t.Helper()
	p := h.spawn("session", "forward", id, ports)
	return p, strings.TrimSpace(p.line())
}

func connect(t *testing.T, address string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

func TestLiveForwardKeepsHalfClosesAndUpgrades(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	id := h.session("--image", "python")
	serve := func() {
		h.must("run", "-s", id, "--detach", "--lang", "python", "-c", portServer)
		h.awaitFile(id, "listening")
		h.must("session", "files", "rm", id, "listening")
	}
	serve()
	plain, address := h.forward(id, "8000")
	reverse := func() {
		conn := connect(t, address)
		_, err := conn.Write(append(make([]byte, 1<<20), 'z'))
		check(t, err)
		check(t, conn.CloseWrite())
		if answer, err := io.ReadAll(conn); err != nil || !bytes.Equal(answer, append([]byte{'z'}, make([]byte, 1<<20)...)) || !strings.HasPrefix(address, "127.0.0.1:") {
			t.Errorf("%s gave %d bytes: %v", address, len(answer), err)
		}
	}
	reverse()

	upgrading, other := h.forward(id, "127.0.0.1:0:8001")
	conn := connect(t, other)
	_, err := fmt.Fprint(conn, "GET / HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
	check(t, err)
	stream := bufio.NewReader(conn)
	response, err := http.ReadResponse(stream, nil)
	check(t, err)
	if frame, _ := io.ReadAll(stream); response.StatusCode != http.StatusSwitchingProtocols || string(frame) != "\x81\x02hi" {
		t.Errorf("got %s and %q", response.Status, frame)
	}
	_, err = fmt.Fprint(conn, "\x88\x00")
	check(t, err)
	check(t, conn.CloseWrite())
	eventually(t, "the other direction has arrived", func() bool { return h.call("session", "get", id, "frames", "-").stdout == "\x88\x00" })

	// The sandbox reaches neither the host's end nor anything else, and the relay outlives a supervisor.
	h.step(id, "curl -sS "+address+"; ls /sys/class/net; tail -n +3 /proc/net/dev | cut -d: -f1").expect(t, want{"stdout": "    lo\n", "stderr has": "connect"})
	supervisor := h.show(id).PID
	check(t, syscall.Kill(supervisor, syscall.SIGKILL))
	eventually(t, "there is another supervisor", func() bool { info := h.show(id); return info.PID != 0 && info.PID != supervisor })
	if refused, err := net.Dial("tcp", address); err == nil {
		defer refused.Close()
		if _, err := io.ReadAll(refused); err == nil {
			t.Error("a port that nothing listens on gave a clean end")
		}
	}
	serve()
	reverse()
	h.must("session", "rm", id)
	expectOutput(t, plain.wait(), 125, "", "port 8000", "removed")
	upgrading.wait()
}

func TestForwardIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("policy.json", `{"forward": false}`)
	id, bound := h.session(baseSession...), h.session(append([]string{"--policy", "policy.json"}, baseSession...)...)
	fork := h.fork(bound)[0]
	h.refusesWith("policy", "session", "forward", "--policy", "policy.json", id, "80")
	h.refusesWith("policy", "session", "forward", bound, "80")
	h.refusesWith("policy", "session", "forward", fork, "80")
	for _, ports := range []string{"http", "0", "70000", "70000:80", "a:b:80"} {
		h.refusesWith("no port", "session", "forward", id, ports)
	}
	first, address := h.forward(id, "80")
	h.refusesWith("choose another", "session", "forward", id, address+":80")
	check(t, first.cmd.Process.Kill())
	first.wait()
}
