package integration

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Each of these callers would get another job from the first caller's worker than by itself.
func TestLingerServesOnlyCallersThatAreAlike(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	first := h.linger()
	copied := h.Base + "/hutch"
	succeed(t, exec.Command("cp", h.Binary, copied))
	callers := map[string]string{
		"binary": `shift; exec ` + copied + ` "$@"`, "umask": `umask 077; exec "$@"`, "rlimit": `ulimit -n 900; exec "$@"`,
		"priority": `exec chrt --batch 0 "$@"`, "oom score": `echo 777 >/proc/self/oom_score_adj; exec "$@"`, "runtime": `GOGC=77 exec "$@"`,
	}
	if !rootless() {
		callers["groups"], callers["capabilities"] = `exec setpriv --groups 77 "$@"`, `exec setpriv --bounding-set -sys_time "$@"`
		callers["network"], callers["mounts"] = `exec unshare --net "$@"`, `exec unshare --mount "$@"`
	}
	if own := ownPidsGroup(); own != "" {
		group := filepath.Join(own, filepath.Base(h.Base))
		check(t, os.Mkdir(group, 0o755))
		t.Cleanup(func() {
			h.must("pool", "stop")
			eventually(t, "the caller's cgroup can be removed", func() bool { return os.Remove(group) == nil })
		})
		callers["cgroup"] = `echo $$ >` + group + `/cgroup.procs; exec "$@"`
	}
	for differs, script := range callers {
		before := len(h.workers())
		out := finish(t, h.through([]string{"sh", "-ec", script, "sh"}, "exec", "--json", "true"))
		if r := parseResult(t, out.stdout, out.stderr); !r.Success || r.Isolation.Warm || len(h.workers()) != before+1 {
			t.Errorf("a caller with another %s got no pool of its own: %s", differs, r)
		}
	}
	h.result("exec", "--json", "true").expect(t, want{"isolation.warm": true})
	for _, worker := range h.workers() {
		if (worker.Calls == 1) != (worker.PID == first.PID) {
			t.Errorf("the first worker is %d, and there is %+v", first.PID, worker)
		}
	}
}

// ownPidsGroup is "" unless this host has cgroup v1, where a process may make a group beside those of its sandboxes.
func ownPidsGroup() string {
	_, rest, found := strings.Cut(contentOf("/proc/self/cgroup"), ":pids:")
	if path, _, _ := strings.Cut(rest, "\n"); found {
		return "/sys/fs/cgroup/pids" + path
	}
	return ""
}

// confined runs a command from a thread that confine has changed, and that ends with it.
func confined(t *testing.T, cmd *exec.Cmd, confine func() error) output {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := confine()
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	check(t, <-started)
	_ = cmd.Wait()
	return output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func TestLingerIsNoWayAroundTheCallersConfinement(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "base")
	h.linger()
	allowAll := []unix.SockFilter{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}}
	out := confined(t, h.command("exec", "echo", "filtered"), func() error {
		return unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&unix.SockFprog{Len: 1, Filter: &allowAll[0]})), 0, 0)
	})
	expectOutput(t, out, 0, "filtered\n")
	h.expectServed(0)

	out = confined(t, h.command("exec", "echo", "ran"), landlock(t, unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK}))
	expectOutput(t, out, 125, "", "hutch:") // Rules about files let nobody mount.
	h.expectServed(0)
}

// landlock returns a function that denies its thread these kinds of access.
func landlock(t *testing.T, denied unix.LandlockRulesetAttr) func() error {
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&denied)), unsafe.Sizeof(denied), 0)
	if errno != 0 {
		unfit(t, "this kernel lacks these rules of Landlock: %v", errno)
	}
	t.Cleanup(func() { _ = unix.Close(int(ruleset)) })
	return func() error {
		if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
			return errno
		}
		return nil
	}
}

func TestLingerPassesNoConfinementToLaterCalls(t *testing.T) {
	t.Parallel()
	needRoot(t)
	for name, first := range map[string]func(*home) output{
		"Landlock": func(h *home) output {
			return confined(h.t, h.command("exec", "true"), landlock(h.t, unix.LandlockRulesetAttr{Handled_access_net: unix.LANDLOCK_ACCESS_NET_CONNECT_TCP}))
		},
		"no writable code": func(h *home) output {
			script := fmt.Sprintf("import ctypes, os, sys; assert not ctypes.CDLL(None).prctl(%d, 1, 0, 0, 0); os.execv(sys.argv[1], sys.argv[1:])", unix.PR_SET_MDWE)
			return finish(h.t, h.through([]string{needProgram(h.t, "python3"), "-c", script}, "exec", "true"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t, "base")
			h.Env = append(h.Env, "HUTCH_LINGER=1h")
			t.Cleanup(func() { h.must("pool", "stop") })
			expectOutput(t, first(h), 0, "")
			h.onlyWorker()
			h.result("exec", "--json", "true").expect(t, want{"isolation.warm": false})
			h.result("exec", "--json", "true").expect(t, want{"isolation.warm": true})
		})
	}
}

func TestLingerLeavesSomeCallsToThemselves(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.Env = append(h.Env, "TOKEN=not-for-a-worker")
	worker := h.linger()
	if environment := contentOf(fmt.Sprintf("/proc/%d/environ", worker.PID)); strings.Contains(environment, "TOKEN") || environment == "" {
		t.Errorf("the worker was started with %q", environment)
	}
	c := h.atAConsole("exec", "--", "head", "-n", "1")
	c.press("typed\r", "typed\r\ntyped\r\n")
	c.expectEnd(0)
	expectOutput(t, h.call("exec", "--tty", "--", "stty", "size"), 0, "24 80\r\n")
	expectOutput(t, h.call("exec", "--session", h.session(baseSession...), "true"), 0, "")
	expectOutput(t, h.call("exec", "--secret", "TOKEN@api.example.com", "true"), 0, "")
	expectOutput(t, finish(t, h.under("exec <&-", "exec", "cat")), 0, "")
	expectOutput(t, finish(t, h.through([]string{"bash", "-c", `exec "$0" "$@" 256</dev/null 257</dev/null 258</dev/null`}, "exec", "true")), 0, "")
	h.expectServed(0)

	// A secret in a Job is seen too late for that.
	secrets := []fields{{"name": "TOKEN", "value": "not-for-a-worker", "hosts": []string{"api.example.com"}}}
	h.run(fields{"command": []string{"true"}, "secrets": secrets}).expect(t, want{"isolation.warm": true})
	if left := h.workers(); len(left) > 0 {
		t.Errorf("a worker that has seen a secret goes on: %+v", left)
	}
}

func TestLingerFindsTheCallersFolderOrDeclines(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "base")
	h.write("covered/script", "echo below")
	// The mount hides the folder that the second call is in, and has another script.
	const script = `export HUTCH_LINGER=1h; trap '"$0" pool stop' EXIT; "$0" exec true; cd covered
		mount -t tmpfs tmpfs "$PWD"; echo echo above >"$PWD/script"; "$0" run --lang bash script`
	expectOutput(t, finish(t, h.through([]string{"unshare", "--mount", "sh", "-ec", script})), 0, "below\n")
}

func TestLingerIsPrivateToItsUser(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "base")
	h.linger()
	slot := glob(h.Dir + "/pool/*")[0]
	for _, folder := range []string{filepath.Dir(slot), slot} {
		if info, err := os.Stat(folder); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%s: %v, %v", folder, info.Mode(), err)
		}
	}
	// Even where the folders' modes do not keep another user out.
	for _, socket := range []string{"call", "control"} {
		said := make(chan string)
		go func() {
			runtime.LockOSThread()
			const nobody = 65534
			_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, 0, nobody, 0)
			_ = unix.Setfsuid(0)
			conn, err := net.Dial("unix", filepath.Join(slot, socket))
			if err != nil {
				said <- err.Error()
				return
			}
			defer conn.Close()
			first, _ := io.ReadAll(io.LimitReader(conn, 1))
			said <- string(first)
		}()
		if first := <-said; first != "" {
			t.Errorf("the %s socket answers another user: %q", socket, first)
		}
	}
}
