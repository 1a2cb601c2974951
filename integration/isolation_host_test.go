package integration

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// The kernel counts descriptors in flight for each uid, so a neighbour can use up the allowance of every sandbox.
func TestIsolationFromDescriptorsInFlight(t *testing.T) {
	// It is not parallel, since it sends every other sandbox down the same path.
	const park = `
import socket, sys
ours, theirs = socket.socketpair()
try:
    while True: socket.send_fds(ours, [b"x"], 250 * [0])
except OSError as error: print(error.errno, flush=True)
sys.stdin.read()`
	h := newHome(t, "python")
	neighbour := h.spawn("run", "--timeout", "none", "--lang", "python", "-c", park)
	if errno := neighbour.line(); errno != "109\n" {
		t.Fatalf("the neighbour stopped at errno %s, not at ETOOMANYREFS", errno)
	}
	j := pythonJob("user", `import ctypes, time; ctypes.CDLL(None).chroot(b"/"); time.sleep(600)`)
	for _, w := range []way{coldWay, forkedWay} {
		run := w.open(h)
		givenTime(t, func(limit time.Duration) error {
			j["limits"] = fields{"timeout": limit.Seconds()}
			return run(t, j).mismatch(want{"status": "timeout", "denies": "chroot"})
		})
	}
	check(t, neighbour.stdin.Close())
	neighbour.wait()
}

func TestLimitMemoryCoversSocketBuffers(t *testing.T) {
	t.Parallel()
	const fill = `
import contextlib, socket
server, held, kept = socket.create_server(("127.0.0.1", 0)), 0, []
for _ in range(40):
    client = socket.create_connection(server.getsockname())
    kept += [client, server.accept()]
    client.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True: held += client.send(bytes(1 << 16))
assert held < 48 << 20, held`
	j := pythonJob("user", fill)
	j["limits"] = fields{"memory": "32m", "timeout": patience.Seconds()}
	if r := newHome(t, "python").run(j); r.Status != "ok" && r.Status != "out_of_memory" {
		t.Errorf("got %s", r)
	}
}

// A job with a writable mount can turn any path below it into a link.
func TestIsolationFromLinksInAWritableMount(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	outside := h.write("outside/secret", "secret")
	mounts := []string{"--mount", "project:/project:rw", "--mount", "project/data:/data"}
	swap := "mv /project/data /project/old && ln -s " + h.Work + "/outside /project/data"
	restore := func() {
		check(t, os.RemoveAll(h.Work+"/project"))
		h.write("project/data/plain", "")
		check(t, os.Chmod(h.Work+"/project", 0o777))
	}

	restore()
	id := h.session(append(mounts, baseSession...)...)
	h.cell(id, swap).expect(t, nil)
	h.killSupervisor(id)
	h.cell(id, "cat /data/secret").expect(t, want{"status": "invalid_job", "reason": "bad_mount", "stdout": ""})

	j := bash("cat secret", fields{"files": []fields{{"source": outside}}})
	h.run(j, "--allow-path", "project", "--allow-path", "project/data").expect(t, want{"status": "invalid_job", "reason": "path_not_allowed"})
	policy := h.write("policy.json", shown(fields{"paths": []string{h.Work + "/project/data"}, "writable_paths": []string{h.Work + "/project"}}))
	h.run(j, "--policy", policy).expect(t, want{"status": "invalid_job", "reason": "policy"})

	if inVM() {
		return // It has no MCP client.
	}
	restore()
	c := h.startMCP(append(mounts, "--image", "base")...)
	c.call("run_command", fields{"command": swap}).expect(t, nil)
	c.call("run_command", fields{"command": "cat /data/secret"}).expect(t, want{"status": "invalid_job", "reason": "path_not_allowed"})
}

// libcontainer then runs a copy of the binary that the guest cannot read.
func TestHomeBelowTheBinarysFolder(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	succeed(t, exec.Command("cp", h.Binary, h.Base))
	h.Binary = h.Base + "/hutch"
	expectOutput(t, h.call("exec", "cat", "/proc/self/oom_score_adj"), 0, "1000\n")
}

func TestWorkOnTheHostIsBounded(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.run(bash("touch a", collecting(fields{"exclude": []string{strings.Repeat("{,}", 60) + "z"}}))).
		expect(t, want{"status": "invalid_job", "message has": "collect.exclude"})

	hosts := make([]string, 600)
	for i := range hosts {
		hosts[i] = fmt.Sprint("host", i, ".invalid")
	}
	h.run(bash("true", fields{"allow_hosts": hosts})).expect(t, want{"status": "invalid_job", "message has": "HUTCH_MAX_CONNECTIONS"})

	j := bash("echo 12345 >a", collecting(fields{"paths": []string{"."}, "store": false, "max_inline": "10b", "max_files": 2}), fields{"cases": make([]struct{}, 3)})
	h.run(j).expect(t, want{"cases.0.files.0.content": "12345\n", "cases.1.files.0.skipped has": "max_inline", "cases.2.files_omitted": 1})
	h.run(j, "--policy", h.write("policy.json", `{"cases": 2}`)).expect(t, want{"status": "invalid_job", "reason": "policy"})
}
