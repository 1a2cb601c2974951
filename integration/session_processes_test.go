package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hutch/hutch/runtime/job"
)

// Tests whose names start with TestLive run in the VMs too.

// start starts shell code as a process, and returns its id.
func (h *home) start(id, script string, flags ...string) string {
	h.t.Helper()
	return strings.TrimSpace(h.must(withFlags(flags, "exec", "--session", id, "--detach", "--", "sh", "-c", script)...))
}

// step runs shell code as a plain step.
func (h *home) step(id, script string, more ...fields) result {
	h.t.Helper()
	return h.run(merged(fields{"session_id": id, "command": []string{"sh", "-c", script}, "limits": fields{"timeout": patience.Seconds()}}, more...))
}

func (h *home) ps(id string) (processes []job.Process) {
	h.t.Helper()
	check(h.t, json.Unmarshal([]byte(h.must("session", "ps", "--json", id)), &processes))
	return processes
}

func (h *home) awaitProcess(id, process string) result {
	h.t.Helper()
	return h.result("session", "wait", "--json", id, process)
}

func (h *home) awaitFile(id, path string) {
	h.t.Helper()
	eventually(h.t, path+" is there", func() bool { return h.call("session", "files", "stat", id, path).code == 0 })
}

func TestLiveProcessesRunBesideSteps(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(append([]string{"--timeout", "0.001"}, baseSession...)...)
	asking := h.start(id, `echo 'name?'; read name; unshare -U true 2>&-; echo $name >answer; echo hello $name >&2; cat; exit 3`, "--keep-stdin")
	blocked := h.spawn("exec", "-s", id, "--json", "--timeout", "none", "--", "sh", "-c", "touch begun; until [ -e go ]; do sleep 0.05; done")
	h.awaitFile(id, "begun")

	// All of this happens while that step runs.
	first, second := h.spawn("session", "attach", id, asking), h.spawn("session", "attach", id, asking)
	if a, b := first.line(), second.line(); a != "name?\n" || b != a {
		t.Errorf("the clients got %q and %q", a, b)
	}
	check(t, first.cmd.Process.Kill())
	_, err := second.stdin.WriteString("ada\n")
	check(t, err)
	check(t, second.stdin.Close())
	eventually(t, "the answer is there", func() bool { return h.call("session", "get", id, "answer", "-").stdout == "ada\n" })
	if listed := h.ps(id); len(listed) != 1 || !listed[0].Running || listed[0].ID != asking || listed[0].Command[0] != "sh" {
		t.Errorf("the processes are %+v", listed)
	}
	expectOutput(t, h.callWith("more\n", "session", "send", "--close", id, asking), 0, "")
	expectOutput(t, second.wait(), 3, "more\n", "hello ada\n", "unshare")
	h.must("session", "extend", id, "1m")
	h.must("session", "put", id, h.write("go", ""))
	parseResult(t, blocked.wait().stdout, "").expect(t, want{"changes": fields{"begun": "added", "answer": "added"}, "denied": []any{}})

	for range 2 {
		h.awaitProcess(id, asking).expect(t, want{"status": "failed", "exit_code": 3, "stdout": "name?\nmore\n", "process_id": asking, "denies": "unshare", "changes": fields{}})
		expectOutput(t, h.call("session", "attach", id, asking), 3, "name?\nmore\n", "hello ada")
		h.killSupervisor(id)
	}
	if logs := h.must("session", "logs", id); !strings.Contains(logs, "hello ada") {
		t.Errorf("the logs are %q", logs)
	}
	first.wait()
}

func TestLiveProcessEndsAlone(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(append([]string{"--memory", "64m", "--pids", "64"}, baseSession...)...)
	bystander := h.start(id, "cat", "--keep-stdin")
	const tree = "setsid sleep 777 & touch %s; wait"
	signalled := h.start(id, fmt.Sprintf(tree, "ready"))
	h.awaitFile(id, "ready")
	h.must("session", "signal", id, signalled)
	h.awaitProcess(id, signalled).expect(t, want{"status": "signaled", "signal": "SIGTERM"})
	h.awaitProcess(id, h.start(id, fmt.Sprintf(tree, "late"), "--timeout", "1")).expect(t, want{"status": "timeout"})
	h.awaitProcess(id, h.start(id, "sleep 777 & head -c 200M /dev/zero | tail -n 1; wait")).expect(t, want{"status": "out_of_memory"})
	h.awaitProcess(id, h.start(id, "for n in 1 2 3 4 5 6; do true | sleep 1 | cat | cat | cat; done", "--pids", "3")).expect(t, want{"status": "failed", "message has": "its 3 processes"})
	h.step(id, "pgrep -x sleep -a | grep 777; true").expect(t, want{"stdout": ""})
	h.step(id, "exit 0", fields{"limits": fields{"pids": 1}}).expect(t, nil) // The others do not count against a step's own limit.
	late := h.start(id, `read _; perl -e 'for (1..80) { $p = fork; exit 1 if !defined $p; sleep(1), exit if !$p }'`, "--keep-stdin")
	h.step(id, "true", fields{"limits": fields{"pids": 200}}).expect(t, nil) // A higher one ends with its step.
	h.must("session", "send", "--close", id, late)
	h.awaitProcess(id, late).expect(t, want{"status": "failed", "message has": "its 64 processes"})
	expectOutput(t, h.callWith("alive", "session", "send", "--close", id, bystander), 0, "")
	h.awaitProcess(id, bystander).expect(t, want{"stdout": "alive"})
}

func TestLivePauseStopsProcessesAndClocks(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	h.cell(id, "kept=yes").expect(t, nil)
	counter, doomed := h.start(id, "while :; do echo >>count; sleep 0.02; done"), h.start(id, "sleep 600")
	step := h.spawn("exec", "-s", id, "--json", "--setup-timeout", "none", "--setup", "touch begun; until [ -e go ]; do sleep 0.05; done", "true")
	h.awaitFile(id, "begun")
	h.awaitFile(id, "count")
	h.must("session", "pause", id)
	before := h.must("session", "get", id, "count", "-") // A get must not end the pause.
	h.must("session", "put", id, h.write("go", ""))
	h.step(id, "true").expect(t, want{"status": "invalid_job", "reason": "session_paused"})
	h.refusesWith("resume", "session", "checkpoint", id)
	h.must("session", "signal", id, doomed, "KILL")
	h.awaitProcess(id, doomed).expect(t, want{"status": "signaled", "signal": "SIGKILL"})
	time.Sleep(slow(200 * time.Millisecond)) // Time in which it could count.
	if after := h.must("session", "get", id, "count", "-"); after != before || h.show(id).State != "paused" {
		t.Errorf("the count went from %d to %d", len(before), len(after))
	}
	h.must("session", "resume", id)
	parseResult(t, step.wait().stdout, "").expect(t, nil)
	eventually(t, "the count goes on", func() bool { return h.must("session", "get", id, "count", "-") != before })
	h.cell(id, "echo $kept").expect(t, want{"stdout": "yes\n", "state_lost": nil})

	givenTime(t, func(limit time.Duration) error {
		h.step(id, "rm -f begun go").expect(t, nil)
		step := h.spawn("exec", "-s", id, "--json", "--setup-timeout", limit.String(), "--setup", "touch begun; until [ -e go ]; do sleep 0.05; done", "--setup", "sleep 0.2", "true")
		eventually(t, "the setup has begun", func() bool {
			return h.call("session", "files", "stat", id, "begun").code == 0 || hasEnded(step.cmd.Process.Pid)
		})
		h.must("session", "pause", id)
		h.must("session", "put", id, "go")
		time.Sleep(limit)
		h.must("session", "resume", id)
		return parseResult(t, step.wait().stdout, "").mismatch(nil)
	})

	h.must("session", "pause", id)
	h.must("session", "checkpoint", id)
	waiting := h.spawn("session", "attach", id, counter)
	h.must("session", "rm", id)
	waiting.wait()
	h.checkNoSessionLeft()
}

func TestLiveStepCannotBeHeldAsItStarts(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	h.start(id, "trap '' TERM; while :; do kill -STOP -1; done 2>&-", "--user", "root")
	for range 5 {
		// It may be stopped once it runs, and then its own clock ends it.
		if r := h.step(id, "true", fields{"limits": fields{"timeout": 0.2}}); r.Status == job.SandboxError {
			t.Fatal(r)
		}
	}
}

func TestProcessOutputIsATailThatNoClientHoldsUp(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	const size = 40_000_000
	flood := h.start(id, fmt.Sprintf("echo first; read _; head -c %d /dev/zero; echo last", size), "--keep-stdin")
	stalled := h.spawn("session", "attach", "--events", id, flood)
	stalled.line()
	h.must("session", "send", "--close", id, flood)
	h.awaitProcess(id, flood).expect(t, want{"stdout_bytes": size + 11, "truncated": true})
	if out := h.call("session", "attach", id, flood); !strings.HasSuffix(out.stdout, "last\n") || len(out.stdout) < 2<<20 || len(out.stdout) > 5<<20 || !strings.Contains(out.stderr, "no longer kept") {
		t.Errorf("got %d bytes and %q", len(out.stdout), out.stderr)
	}
	var passed, skipped int
	for line := range strings.Lines(stalled.wait().stdout) {
		var e struct {
			Data  string
			Bytes int
		}
		check(t, json.Unmarshal([]byte(line), &e))
		passed, skipped = passed+len(e.Data), skipped+e.Bytes
	}
	if skipped == 0 || passed+skipped != size+5 {
		t.Errorf("the slow client got %d bytes, and was told of %d", passed, skipped)
	}
}

func TestProcessesAreCounted(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	batch, sleeper := h.startBatch(), fields{"session_id": id, "background": true, "command": []string{"sleep", "600"}}
	for i := range 64 {
		batch.run(sleeper).expect(t, want{"process_id": fmt.Sprint("p", i+1), "running": true})
	}
	batch.run(sleeper).expect(t, want{"status": "invalid_job", "reason": "too_many_processes"})
	h.step(id, "pkill sleep").expect(t, nil)
	eventually(t, "all have ended", func() bool { return !strings.Contains(h.must("session", "ps", id), "running") })
	for range 3 {
		h.awaitProcess(id, h.start(id, "true")).expect(t, nil)
	}
	if listed, kept := h.ps(id), glob(h.Dir+"/sessions/*/processes/*"); len(listed) != 65 || len(kept) != 65 {
		t.Errorf("%d are listed, and %d kept", len(listed), len(kept))
	}
	batch.close()
}

func TestProcessesOfCode(t *testing.T) {
	t.Parallel()
	h := newHome(t, "polyglot")
	id := h.session("--audit-log", "audit.log", "--setup", "echo 'word = 42' >helper.py")
	start := func(language, code string) result {
		return h.run(fields{"session_id": id, "language": language, "code": code, "background": true, "keep_stdin": true, "stdin": "a\n"})
	}
	python := start("python", "import helper, sys; print(helper.word, sys.stdin.read().split())")
	c := start("c", `#include <stdio.h>
int main(void) { while (getchar() != EOF); puts("from c"); }`)
	h.run(fields{"session_id": id, "language": "c", "code": "int main(void) { return 0; }"}).expect(t, want{"changes": fields{}})
	for process, stdout := range map[string]string{python.ProcessID: "42 ['a', 'b']\n", c.ProcessID: "from c\n"} {
		h.callWith("b\n", "session", "send", "--close", id, process)
		h.awaitProcess(id, process).expect(t, want{"stdout": stdout})
	}
	start("c", "nonsense").expect(t, want{"status": "compile_error", "process_id": nil, "running": nil})
	expectOutput(t, h.call("exec", "-s", id, "--detach", "absent"), 127, "", "not in the image")
	h.step(id, "ls -A . /.hutch-processes | grep -c main").expect(t, want{"status": "failed", "stdout": "0\n"})
	var story []bool
	for _, line := range auditLines(t, h.Work+"/audit.log") {
		if line.ProcessID == python.ProcessID {
			story = append(story, line.Running)
		}
	}
	if shown(story) != "[true,false]" || len(h.ps(id)) != 2 {
		t.Errorf("the log tells %v of %+v", story, h.ps(id))
	}
}

func TestProcessesRefuseWhatCannotWork(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("policy.json", `{"limits": {"timeout": 1}}`)
	id := h.session(baseSession...)
	plain := h.start(id, "sleep 600")
	for message, args := range map[string][]string{
		"needs a session":    {"exec", "--detach", "true"},
		"add background":     {"exec", "-s", id, "--keep-stdin", "true"},
		"as a step first":    {"exec", "-s", id, "--detach", "--setup", "true", "true"},
		"session changes":    {"exec", "-s", id, "--detach", "--patch", "p", "true"},
		"within its session": {"exec", "-s", id, "--detach", "--cpus", "9", "true"},
		"leave cell out":     {"run", "-s", id, "--detach", "--cell", "--lang", "bash", "-c", "true"},
		"session ps":         {"session", "wait", id, "p9"},
		"is no signal":       {"session", "signal", id, plain, "LOUD"},
		"--keep-stdin":       {"session", "send", id, plain},
	} {
		h.refusesWith(message, args...)
	}
	h.awaitProcess(id, h.start(id, "sleep 600", "--policy", "policy.json")).expect(t, want{"status": "timeout"})
	h.killSupervisor(id)
	h.awaitProcess(id, plain).expect(t, want{"status": "sandbox_error", "reason": "supervisor_lost", "process_id": plain})
}

func TestAProcessKeepsItsSessionInUse(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	givenTime(t, func(idle time.Duration) error {
		id := h.sessionThatEndsAfter(idle)
		started := h.result("exec", "--json", "--session", id, "--detach", "--keep-stdin", "cat")
		if !started.Success {
			return started.mismatch(nil)
		}
		time.Sleep(idle * 3 / 2)
		return h.callWith("alive", "session", "send", "--close", id, started.ProcessID).mismatch(0, "")
	})
	eventually(t, "the session has removed itself", func() bool { return len(h.sessionFolders()) == 0 })
}

func TestAPutDuringAStepIsNoneOfItsChanges(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	step := h.spawn("exec", "-s", id, "--json", "--patch", "step.patch", "--", "sh", "-c", "touch begun; until [ -e go ]; do sleep 0.05; done; echo new >edited")
	h.awaitFile(id, "begun")
	h.must("session", "put", id, h.write("edited", "old\n"))
	h.must("session", "put", "--as-change", id, h.write("go", "x"))
	parseResult(t, step.wait().stdout, "").expect(t, want{"changes": fields{"begun": "added", "edited": "modified"}})
	if patch := mustRead(t, h.Work+"/step.patch"); !strings.Contains(patch, "-old\n+new\n") || strings.Contains(patch, "/go") {
		t.Errorf("the patch is\n%s", patch)
	}
}

func TestAPutOverARunningStepsSourceIsKept(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	step := h.spawn("run", "-s", id, "--cell=false", h.write("main.sh", "echo begun; until [ -e go ]; do sleep 0.05; done"))
	step.line()
	h.must("session", "put", id, h.write("other", "the user's"), "main.sh")
	h.must("session", "put", id, "other", "go")
	expectOutput(t, step.wait(), 0, "")
	h.step(id, "cat main.sh").expect(t, want{"stdout": "the user's"})
}

func TestAProcessKeepsItsDenialsFromTheSteps(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	process := h.start(id, "unshare -U true; touch denied; cat", "--keep-stdin")
	h.awaitFile(id, "denied")
	h.step(id, "true").expect(t, want{"denied": []any{}, "changes": fields{"denied": "added"}})
	h.must("session", "send", "--close", id, process)
	h.awaitProcess(id, process).expect(t, want{"denies": "unshare"})
}
