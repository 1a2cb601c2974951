package integration

import (
	"os"
	"regexp"
	"testing"
)

func TestARemedyCuresTheFailureAndOpensNoMore(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	python := func(code string, flags ...string) output {
		return h.call(withFlags(flags, "run", "--lang", "python", "-c", "import ctypes, os, socket; libc = ctypes.CDLL(None); "+code)...)
	}
	const trace = "print(libc.ptrace(0, 0, 0, 0))"
	expectOutput(t, python(trace), 0, "-1\n", "--seccomp debug")
	expectOutput(t, python(trace, "--seccomp", "debug"), 0, "0\n")
	expectOutput(t, python("libc.unshare(0x10000000)"), 0, "", "--no-sandbox")
	expectOutput(t, python("libc.chroot(b'/')"), 0, "", "would not help")
	expectOutput(t, python("libc.socket(2, 2, 1); libc.socket(2, 3, 1)"), 0, "", "would not help", "ping")

	const uevents = "socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, 15)"
	profile := h.write("advised.json", regexp.MustCompile(`\{"extends".*`).FindString(python(uevents).stderr))
	expectOutput(t, python(uevents, "--seccomp", profile), 0, "")
	expectOutput(t, python("libc.socket(38, 5, 0)", "--seccomp", profile), 0, "", "socket (1)")
}

func TestPolicyForbidsSudoAndRootUnderAnyName(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	refused := want{"status": "invalid_job", "reason": "policy"}
	noRoot := h.write("users.json", `{"version": 1, "users": ["user", "nobody"]}`)
	for _, policy := range []string{noRoot, h.write("sudo.json", `{"version": 1, "sudo": false}`)} {
		h.run(bash("true", fields{"sudo": true}), "--policy", policy).expect(t, refused)
	}
	h.run(bash("true", fields{"user": "nobody"}), "--policy", noRoot).expect(t, nil)
	h.run(bash("id -u", fields{"user": "nobody"}, withInputs(map[string]string{"/etc/passwd": "nobody:x:0:0::/:/bin/sh\n"})), "--policy", noRoot).expect(t, refused)
}

func TestRedirectedStdinIsAFile(t *testing.T) {
	t.Parallel()
	eachPlace(t, func(t *testing.T, h *home, place []string) {
		input, err := os.Open(h.write("input", "skip\xff rest"))
		check(t, err)
		defer input.Close()
		_, err = input.Seek(4, 0)
		check(t, err)
		cmd := h.command(withFlags(place, "exec", "--", "sh", "-c", "stat -Lc %s /dev/stdin; cat")...)
		cmd.Stdin = input
		expectOutput(t, finish(t, cmd), 0, "6\n\xff rest")
	})
}
