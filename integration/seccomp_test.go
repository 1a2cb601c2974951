package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const tracesItself = "import ctypes; print(ctypes.CDLL(None).ptrace(0, 0, 0, 0))"

func TestSeccompAdviceWorks(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	const splicesMemory = "import ctypes, os; print(ctypes.CDLL(None).vmsplice(os.pipe()[1], None, 0, 0))"
	refused := h.call("run", "--lang", "python", "-c", splicesMemory)
	start := strings.Index(refused.stderr, "{")
	if refused.stdout != "-1\n" || !strings.Contains(refused.stderr, "vmsplice (1)") || start < 0 {
		t.Fatalf("got %+v", refused)
	}
	allowed := h.call("run", "--seccomp", h.write("advised.json", refused.stderr[start:]), "--lang", "python", "-c", splicesMemory)
	if allowed != (output{stdout: "0\n"}) {
		t.Errorf("with the advised file: %+v", allowed)
	}
	if out := h.call("run", "--seccomp", "strict", "--lang", "python", "-c", "import os; os.fork()"); !strings.Contains(out.stderr, "--seccomp default") {
		t.Errorf("under strict: %+v", out)
	}
}

func TestSeccompFiles(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"python"}, func(t *testing.T, h *home, run runner) {
		const makesFolder = "import os; os.mkdir('new')"
		const entry = `{"extends": "default", "syscalls": [{"names": ["mkdir", "mkdirat"], %s}]}`
		for i, c := range []struct {
			file, code string
			want       want
		}{
			{`{"extends": "default", "allow": ["kcmp"]}`, fmt.Sprintf("import ctypes; ctypes.CDLL(None).syscall(%d, -1)", unix.SYS_KCMP), want{"denied": []any{}}},
			{fmt.Sprintf(entry, `"action": "SCMP_ACT_ERRNO", "errnoRet": 28`), makesFolder, want{"status": "failed", "stderr has": "No space", "denied.0.count": 1}},
			{fmt.Sprintf(entry, `"action": "SCMP_ACT_KILL"`), makesFolder, want{"status": "signaled", "signal": "SIGSYS"}},
			{`{"extends": "default", "deny": ["mkdri"]}`, makesFolder, want{"status": "invalid_job", "message has": `did you mean "mkdir`}},
			{`{"defaultAction": "SCMP_ACT_ERRNO"}`, makesFolder, want{"status": "denied"}},
		} {
			j := fields{"language": "python", "code": c.code, "seccomp": h.write(fmt.Sprint(i, ".json"), c.file)}
			if c.want["status"] == "denied" {
				j["on_denial"] = "kill"
			}
			run(j, "--allow-path", h.Work).expect(t, c.want)
		}
	})
}

func TestSeccompCountsEveryProcessAndThread(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"python"}, func(t *testing.T, _ *home, run runner) {
		run(pythonJob("user", `
import ctypes, os, threading
child = os.fork()
threads = [threading.Thread(target=lambda: [ctypes.CDLL(None).chroot(b"/") for _ in range(25)]) for _ in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
if child: os.wait()`)).expect(t, want{"denied": []fields{{"kind": "syscall", "name": "chroot", "count": 200}}})
	})
}

func TestSeccompLeavesSetupUnderDefault(t *testing.T) {
	t.Parallel()
	newHome(t, "base").run(fields{"language": "bash", "seccomp": "strict", "setup": []string{"echo hi | cat >f"}, "code": "read x <f; echo $x"}).
		expect(t, want{"stdout": "hi\n", "denied": []any{}})
}

// Sixteen processes make denied calls without pause, and also every call that the x32 entry point might have.
func TestSeccompFlood(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	const flood = `
import ctypes, itertools, os
libc = ctypes.CDLL(None)
for _ in range(4): os.fork()
for number in itertools.count(0x40000000):
    libc.chroot(b"/")
    libc.syscall(number)`
	givenTime(t, func(limit time.Duration) error {
		limit *= 2
		peak, out := h.spawn("run", "--json", "--timeout", limit.String(), "--lang", "python", "-c", flood).waitWatchingMemory()
		r := parseResult(t, out.stdout, out.stderr)
		if len(r.Denied) > 500 || peak > 100<<20 {
			t.Errorf("%d names were listed, and hutch held %d bytes", len(r.Denied), peak)
		}
		return r.mismatch(want{"status": "timeout", "denied.0.name": "chroot", "denied.0.count above": 100, "usage.wall_ms below": 3 * limit.Milliseconds()})
	})
}

func TestSeccompListAndShow(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	h.write("copy.json", h.must("seccomp", "show", "strict", "--export"))
	h.write("wider.json", `{"extends": "default", "allow": ["ptrace"]}`)
	for command, wanted := range map[string]string{
		"ls":                             "\nstrict ",
		"ls wider.json":                  "\nwider.json ",
		"show":                           "socket:\n  allow if family = AF_UNIX\n  allow if family = AF_INET,",
		"show strict --lang JAVA":        "decline with EAFNOSUPPORT if family = AF_INET\n",
		"show default wider.json":        "+++ wider.json\nptrace: deny -> allow\n",
		"show strict copy.json":          "the same rules",
		"show --json default wider.json": `[{"name":"ptrace","from":["deny"],"to":["allow"]}]`,
		"show --json strict":             `{"name":"execve","rules":["deny"]}`,
	} {
		if got := h.must(strings.Fields("seccomp " + command)...); !strings.Contains(got, wanted) {
			t.Errorf("hutch seccomp %s lacks %q:\n%s", command, wanted, got)
		}
	}
	var listed []fields
	check(t, json.Unmarshal([]byte(h.must("seccomp", "ls", "--json")), &listed))
	if len(listed) != 3 || listed[1]["socket_families"] != 1.0 {
		t.Errorf("got %v", listed)
	}
	if out := h.call("seccomp", "show", "defaulr"); out.code != 125 || !strings.Contains(out.stderr, `did you mean "default"`) {
		t.Errorf("got %+v", out)
	}
}
