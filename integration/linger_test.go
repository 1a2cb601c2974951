package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// lingerer is a row of "hutch pool ls".
type lingerer struct {
	Pool, State string
	PID, Calls  int
}

func (h *home) workers() (all []lingerer) {
	h.t.Helper()
	check(h.t, json.Unmarshal([]byte(h.must("pool", "ls", "--json")), &all))
	return all
}

// linger has every later call ask for a pool, and returns the worker that the first leaves.
func (h *home) linger() lingerer {
	h.t.Helper()
	h.Env = append(h.Env, "HUTCH_LINGER=1h")
	h.t.Cleanup(func() { h.must("pool", "stop") })
	h.result("exec", "--json", "true").expect(h.t, want{"isolation.warm": false})
	return h.onlyWorker()
}

func (h *home) onlyWorker() lingerer {
	h.t.Helper()
	all := h.workers()
	if len(all) != 1 {
		h.t.Fatalf("the workers are %+v", all)
	}
	return all[0]
}

// expectServed fails unless the one worker has taken so many calls.
func (h *home) expectServed(calls int) {
	h.t.Helper()
	if worker := h.onlyWorker(); worker.Calls != calls {
		h.t.Errorf("want %d calls, got %+v", calls, worker)
	}
}

func TestLingerLeavesAPoolOnlyIfAsked(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base", "python")
	h.write("args.py", "import sys; print(*sys.argv[1:])")
	expectOutput(t, h.call("run", "args.py", "--linger", "1h"), 0, "--linger 1h\n")
	expectOutput(t, finish(t, h.under("export HUTCH_LINGER=soon", "exec", "true")), 125, "", "$HUTCH_LINGER", "soon")
	expectOutput(t, h.call("exec", "--linger", "1h", "--image", "absent", "true"), 125, "", "absent")
	expectOutput(t, h.call("pool", "ls", "--json"), 0, "[]\n")

	h.must("run", "--linger=1h", "args.py")
	worker := h.onlyWorker()
	h.result("run", "--json", "--linger", "1h", "args.py", "a").expect(t, want{"stdout": "a\n", "isolation.warm": true, "isolation.forked": true})
	expectOutput(t, h.call("run", "args.py", "--linger", "1h"), 0, "--linger 1h\n")
	h.must("exec", "true")
	for _, off := range []string{"0", "none"} {
		succeed(t, h.under("export HUTCH_LINGER=1h", "exec", "--linger", off, "true"))
	}
	h.expectServed(1)
	h.result("exec", "--json", "--linger", "1ms", "true").expect(t, want{"isolation.warm": true})
	// By its id too, since AppArmor may hide the variables by which processes knows it.
	eventually(t, "the idle worker has gone", func() bool { return hasEnded(worker.PID) && len(h.processes()) == 0 })
	if left := glob(h.Dir + "/pool/*"); left != nil {
		t.Errorf("left behind: %q", left)
	}
}

func TestLingerRunsTheSameJob(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base", "python")
	h.linger()
	h.write("sub/in.py", "import sys; print(sys.argv[1:], input()); sys.exit(3)")
	h.write("policy.json", `{"users": ["user"]}`)
	check(t, os.Symlink("/dev/fd/700", h.Work+"/link"))
	// In each script, $h stands for hutch, and $d for what an ordinary user must waive.
	scripts := map[string]string{
		`cd sub; echo typed | $h run $d in.py --json 'a b' ''`:                                       "['--json', 'a b', ''] typed\ncode 3",
		`$h exec $d -- stat -L -c '%F %s' /dev/stdin <policy.json`:                                   "regular file 19",
		`$h exec $d -- sh -c 'kill -SEGV $$'`:                                                        "code 139",
		`$h exec $d --timeout 0.1 sleep 600`:                                                         "code 124",
		`$h exec $d absent`:                                                                          "code 127",
		`$h exec $d yes | head -n 1; exit ${PIPESTATUS[0]}`:                                          "y\ncode 141",
		`$h exec $d echo full >/dev/full`:                                                            "/dev/stdout: no space",
		`ONCE=1 $h exec $d -e ONCE printenv ONCE; $h exec $d -e ONCE true`:                           "1\nhutch: --env ONCE",
		`cd sub; rm -rf o; $h exec $d --copy in.py --out o -- mv in.py new; stat -c '%n %a' o/*`:     "o/new 644",
		`cd sub; $h exec $d --mount .:/m -- ls /m/in.py`:                                             "/m/in.py\ncode 0",
		`$h run $d --lang bash <(echo echo substituted)`:                                             "substituted",
		`echo echo piped | $h run $d --lang bash /dev/stdin`:                                         "piped",
		`$h exec $d -q --patch /dev/stdout -- sh -c 'echo x >f'`:                                     "+x\n",
		`$h exec $d --audit-log link true 700>log; grep -o '"uid":[0-9]*,\|"status":"ok"' log`:       fmt.Sprintf("\"uid\":%d,\n\"status\":\"ok\"", os.Geteuid()),
		`HUTCH_POLICY=policy.json $h exec $d --user root id -u; $h exec $d --user root -- id -u`:     "root",
		`$h exec $d --allow-path sub --copy policy.json true`:                                        "code 125",
		`{ flock 9; $h exec $d true; } 9>lock; flock -n lock echo unlocked`:                          "unlocked",
		`$h exec $d -- sh -c 'umask; ulimit -n; nice; env | sort; ls /proc/self/fd; echo x >/tmp/a'`: "0022",
		`$h exec $d -- ls -A /tmp`:                                                                   "code 0",
	}
	calls := 0
	for script, words := range scripts {
		var printed [2]string
		for i, linger := range []string{"0", "1h"} {
			shell := exec.Command("bash", "-c", `h=$0 d=--allow-missing=disk; export HUTCH_LINGER=$1; (`+script+`) 2>&1; echo code $?`, h.Binary, linger)
			shell.Dir, shell.Env = h.Work, h.Env
			printed[i] = succeed(t, shell)
		}
		if printed[0] != printed[1] || !strings.Contains(printed[1], words) {
			t.Errorf("%s\nwant %q\ncold %q\nwarm %q", script, words, printed[0], printed[1])
		}
		calls += strings.Count(script, "$h ")
	}
	h.expectServed(calls)

	worker := h.onlyWorker()
	if folder, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", worker.PID)); folder != "/" {
		t.Errorf("the idle worker holds %q", folder)
	}
}

func TestLingerTakesNoInputAfterItsCall(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.linger()
	reader, writer, err := os.Pipe()
	check(t, err)
	defer reader.Close()
	cmd := h.command("exec", "true")
	cmd.Stdin = reader
	succeed(t, cmd)
	_, err = writer.WriteString("for the next program")
	check(t, err)
	check(t, writer.Close())
	h.must("exec", "true")
	if rest, _ := io.ReadAll(reader); string(rest) != "for the next program" {
		t.Errorf("the pipe has %q left", rest)
	}
	h.expectServed(2)
}

// served starts a job that prints a line and goes on, and returns it once the one worker runs it.
func (h *home) served(script string, flags ...string) (*spawned, lingerer) {
	h.t.Helper()
	h.must("exec", "true")
	h.onlyWorker() // It has started by then.
	p := h.spawn(withFlags(flags, "exec", "--timeout", "none", "--", "bash", "-c", script)...)
	p.line()
	worker := h.onlyWorker()
	if worker.State != "busy" {
		h.t.Fatalf("the job is not that of %+v", worker)
	}
	return p, worker
}

func TestLingerPassesSignalsOn(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.linger()
	const stubborn = `trap '' INT TERM HUP; echo x >part; setsid sleep 600 & echo begun; sleep 600`
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		p, _ := h.served(stubborn)
		check(t, p.cmd.Process.Signal(syscall.SIGUSR1)) // It does nothing.
		check(t, p.cmd.Process.Signal(signal))
		expectOutput(t, p.wait(), 128+int(signal), "", "cancelled", "part")
		if left := h.workers(); len(left) > 0 {
			t.Errorf("a worker that may have left a write behind goes on: %+v", left)
		}
	}

	p, _ := h.served(stubborn, "--out", "out")
	check(t, p.cmd.Process.Kill())
	p.wait()
	eventually(t, "nothing of the job runs", func() bool { return len(h.processes()) == 0 })
	if written := glob(h.Work + "/out/*"); written != nil {
		t.Errorf("a killed call wrote %q", written)
	}
	h.must("exec", "true")
	h.expectServed(0)
}

func TestLingerRunsACallOnceWhateverBecomesOfThePool(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.linger()
	const once = "echo begun; read -r _"
	ran := func(warm bool) {
		t.Helper()
		h.result("exec", "--json", "echo", "ran").expect(t, want{"stdout": "ran\n", "isolation.warm": warm})
	}

	// Killed during the call.
	p, worker := h.served(once, "--events")
	check(t, unix.Kill(worker.PID, unix.SIGKILL))
	check(t, p.stdin.Close())
	var last cliEvent
	out := p.wait()
	check(t, json.Unmarshal([]byte(out.stdout), &last))
	parseResult(t, string(last.Result), out.stderr).expect(t, want{"status": "sandbox_error", "reason": "pool_lost"})

	// Dead, and then hung.
	ran(false)
	hung := h.onlyWorker()
	check(t, unix.Kill(hung.PID, unix.SIGSTOP))
	eventually(t, "every thread has stopped", func() bool {
		return !slices.ContainsFunc(glob(fmt.Sprintf("/proc/%d/task/*/stat", hung.PID)), func(path string) bool { return !strings.Contains(contentOf(path), ") T ") })
	})
	ran(false)
	check(t, unix.Kill(hung.PID, unix.SIGCONT))
	if all := h.workers(); len(all) != 2 || all[0].Calls != 0 {
		t.Errorf("the workers are %+v", all)
	}
	h.must("pool", "stop")

	// Busy, and then asked to stop.
	p, _ = h.served(once)
	ran(false)
	if all := h.workers(); len(all) != 2 || all[0].Pool != all[1].Pool {
		t.Errorf("the workers are %+v", all)
	}
	ran(true)
	stop := h.spawn("pool", "stop")
	eventually(t, "the idle worker has gone", func() bool { return len(h.workers()) == 1 })
	_, err := p.stdin.WriteString("\n")
	check(t, err)
	expectOutput(t, stop.wait(), 0, "")
	if left := h.temporaryFiles(); len(left) > 0 {
		t.Errorf("after the stop there is still %q", left)
	}
	expectOutput(t, p.wait(), 0, "")
}

func TestLingerServesCallsSideBySide(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.linger()
	const calls = 12
	script := fmt.Sprintf(`seq %d | xargs -P 4 -I N sh -c 'echo N | "$0" exec --allow-missing=disk --audit-log log cat >N.out' "$0"`, calls)
	succeed(t, h.through([]string{"sh", "-c", script}))
	for call := 1; call <= calls; call++ {
		if printed := contentOf(filepath.Join(h.Work, fmt.Sprint(call, ".out"))); printed != fmt.Sprintln(call) {
			t.Errorf("call %d printed %q", call, printed)
		}
	}
	if log := contentOf(h.Work + "/log"); strings.Count(log, "\n") != calls || !strings.Contains(log, `"warm":true`) {
		t.Errorf("the audit log is\n%s", log)
	}
}

func TestLingerFollowsAReplacedImage(t *testing.T) {
	t.Parallel()
	h := newHomeWithBase(t)
	h.linger()
	h.result("exec", "--json", "cat", "mark").expect(t, want{"status": "failed", "isolation.warm": true})
	h.must("session", "commit", h.session("--image", "base", "--setup", "echo new > mark"), "base")
	h.result("exec", "--json", "cat", "mark").expect(t, want{"stdout": "new\n", "isolation.warm": true})
}
