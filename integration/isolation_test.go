package integration

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
)

//go:embed testdata/isolation/probe.py
var probeProgram string

// way is one way into a sandbox.
type way struct {
	name string
	// flags are those of a batch, and nil for a cold run.
	flags []string
}

var (
	coldWay    = way{name: "cold"}
	forkedWay  = way{name: "batch-forked", flags: []string{"--parallel", "1"}}
	startedWay = way{name: "batch-started", flags: []string{"--parallel", "1", "--no-fork"}}
)

// open returns what runs jobs this way. A batch has one template, which every job meets.
func (w way) open(h *home) func(*testing.T, fields) result {
	if w.flags == nil {
		return func(t *testing.T, j fields) result { return h.in(t).run(j) }
	}
	b := h.startBatch(append([]string{"--allow-path", h.Work}, w.flags...)...)
	return func(t *testing.T, j fields) result { return b.in(t).run(j) }
}

func eachWay(t *testing.T, test func(t *testing.T, h *home, w way)) {
	for _, w := range []way{coldWay, forkedWay, startedWay} {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			test(t, newHome(t, "python"), w)
		})
	}
}

func pythonJob(user, code string) fields {
	return fields{"language": "python", "user": user, "code": code, "limits": fields{"timeout": patience.Seconds()}}
}

// TestIsolation tries every guard, as TestIsolation/WAY/PROFILE/USER.
func TestIsolation(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, h *home, w way) {
		isolation := slices.Concat(namespaceGuards(), hostGuards(t, h))
		run := w.open(h)
		for _, profile := range []struct {
			name, seccomp string
			guards        []guard
		}{
			{"default", "default", slices.Concat(isolation, fixedGuards(true), filterGuards())},
			{"strict", "strict", slices.Concat(fixedGuards(false), filterGuards(), strictGuards())},
			{"allow-all", h.write("all.json", `{"defaultAction": "SCMP_ACT_ALLOW"}`), slices.Concat(isolation, fixedGuards(true), kernelGuards())},
		} {
			for _, user := range []string{"user", "root"} {
				t.Run(profile.name+"/"+user, func(t *testing.T) {
					j := probeJob(user, profile.guards)
					j["seccomp"] = profile.seccomp
					checkGuards(t, run(t, j), user, profile.guards)
				})
			}
		}
	})
}

func probeJob(user string, guards []guard) fields {
	attempts := map[string]string{}
	for _, g := range guards {
		attempts[g.name] = g.attempt
	}
	j := pythonJob(user, probeProgram)
	j["stdin"] = shown(attempts)
	return j
}

func checkGuards(t *testing.T, r result, user string, guards []guard) {
	var outcomes map[string]string
	if r.expect(t, want{}); t.Failed() {
		return
	}
	check(t, json.Unmarshal([]byte(r.Stdout), &outcomes))
	wantDenied, gotDenied := map[string]int{}, map[string]int{}
	for _, g := range guards {
		if g.name == i386Guard && outcomes[g.name] == "SIGSEGV" {
			continue // This kernel has no such entry point.
		}
		if user == "root" {
			g.outcome = cmp.Or(g.asRoot, g.outcome)
		}
		if outcomes[g.name] != g.outcome {
			t.Errorf("%s: %s gave %s, want %s", g.name, g.attempt, outcomes[g.name], g.outcome)
		}
		if g.denial != "" {
			wantDenied[g.denial]++
		}
	}
	for _, denial := range r.Denied {
		gotDenied[denial.Name] = denial.Count
	}
	all := maps.Clone(wantDenied)
	maps.Copy(all, gotDenied)
	for name := range all {
		if gotDenied[name] != wantDenied[name] {
			t.Errorf("%s was denied %d times, want %d", name, gotDenied[name], wantDenied[name])
		}
	}
}

// hostGuards gives hutch a secret file, variable and descriptor, opens listeners beside it, and returns the attempts on them.
func hostGuards(t *testing.T, h *home) []guard {
	secret, abstract := h.write("secret", "secret"), "hutch-test-"+rand.Text()
	check(t, os.Chmod(h.Base, 0o755))
	h.Env = append(h.Env, "HOST_SECRET=1")
	h.Binary = h.write("careless", fmt.Sprintf("#!/bin/sh\nexec %q \"$@\" 7<%q 8</\n", h.Binary, secret))
	check(t, os.Chmod(h.Binary, 0o755))

	listen := func(network, address string) net.Addr {
		listener, err := net.Listen(network, address)
		check(t, err)
		t.Cleanup(func() { check(t, listener.Close()) })
		reachable, err := net.Dial(network, listener.Addr().String())
		check(t, err)
		check(t, reachable.Close())
		return listener.Addr()
	}
	port := listen("tcp", "127.0.0.1:0").(*net.TCPAddr).Port
	listen("unix", "@"+abstract)
	guards := []guard{
		{name: "host/file", attempt: fmt.Sprintf("read(%q)", secret), outcome: "ENOENT"},
		{name: "host/file, from above the root", attempt: fmt.Sprintf("read(%q)", "/proc/self/cwd"+strings.Repeat("/..", 16)+secret), outcome: "ENOENT"},
		{name: "host/state", attempt: fmt.Sprintf("os.listdir(%q)", h.Dir), outcome: "ENOENT"},
		{name: "host/process", attempt: fmt.Sprintf("os.kill(%d, 0)", os.Getpid()), outcome: "ESRCH"},
		{name: "host/environment", attempt: `[name for name in ("HOST_SECRET", "HUTCH_HOME") if name in read("/proc/self/environ") + str(os.environ)]`, outcome: "[]"},
		{name: "host/name", attempt: "os.uname().nodename", outcome: "hutch"},
		{name: "host/loopback", attempt: fmt.Sprintf(`connect(socket.AF_INET, ("127.0.0.1", %d))`, port), outcome: "ECONNREFUSED"},
		{name: "host/abstract socket", attempt: fmt.Sprintf(`connect(socket.AF_UNIX, "\0%s")`, abstract), outcome: "ECONNREFUSED"},
	}
	for _, name := range []string{"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"} {
		path := "/proc/self/ns/" + name
		own, err := os.Readlink(path)
		check(t, err)
		guards = append(guards, guard{name: "host/namespace/" + name, attempt: fmt.Sprintf("os.readlink(%q) == %q", path, own), outcome: "False"})
	}
	return guards
}

// On a writable mount the job makes files on the host, where a setuid one would give its ids to whoever runs it.
func TestIsolationOfMounts(t *testing.T) {
	t.Parallel()
	guards := []guard{
		{name: "read-only", attempt: `open_to_write("/ro/file")`, outcome: "EROFS"},
		{name: "link out", attempt: `read("/ro/link")`, outcome: "ENOENT"},
		{name: "above", attempt: `read("/ro/../secret")`, outcome: "ENOENT"},
		{name: "options", attempt: `all(mounted(path, option) for path in ("/ro", "/rw") for option in ("nosuid", "nodev"))`, outcome: "True"},
		{name: "plain file", attempt: `os.close(os.open("/rw/new", os.O_CREAT, 0o755)) or os.unlink("/rw/new")`, outcome: "None"},
		{name: "setuid", attempt: `os.fchmod(os.open("/rw/file", os.O_RDONLY), 0o4755)`, outcome: "EPERM", denial: "fchmod"},
		{name: "setgid", attempt: `os.open("/rw/setgid", os.O_CREAT, 0o2755)`, outcome: "EPERM", denial: "openat"},
	}
	eachWay(t, func(t *testing.T, h *home, w way) {
		check(t, os.Chmod(h.write("shared/file", ""), 0o666))
		check(t, os.Symlink(h.write("secret", "secret"), h.Work+"/shared/link"))
		check(t, os.Chmod(h.Work+"/shared", 0o777))
		run := w.open(h)
		for _, user := range []string{"user", "root"} {
			j := probeJob(user, guards)
			j["mounts"] = []fields{{"source": h.Work + "/shared", "path": "/ro"}, {"source": h.Work + "/shared", "path": "/rw", "writable": true}}
			t.Run(user, func(t *testing.T) { checkGuards(t, run(t, j), user, guards) })
		}
	})
}
