package integration

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hutch/hutch/runtime/job"
)

func resultsOf(t *testing.T, out output) (results []result) {
	t.Helper()
	for line := range strings.Lines(out.stdout) {
		results = append(results, parseResult(t, line, out.stderr))
	}
	return results
}

func TestBatchAnswersEveryLine(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.Env = append(h.Env, "HUTCH_MAX_JOB_SIZE=100k")
	lines := []string{
		"\uFEFF" + `{"id": "first", "command": ["sh", "-c", "sleep 0.2; echo $WORD"]}`,
		"", "  ",
		`{"id": 12345678901234567890, "comand": ["true"]}`,
		`not JSON`,
		`{"stdin": "` + strings.Repeat("x", 200<<10) + `"}`,
		`{"command": ["sh", "-c", "echo $WORD; exit 3"], "env": {"WORD": "own"}}`,
	}
	defaults := h.write("defaults.json", `{"env": {"WORD": "default"}}`)
	out := h.call("batch", "--ordered", "--parallel", "2", "--defaults", defaults, h.write("jobs.jsonl", strings.Join(lines, "\r\n")))
	results := resultsOf(t, out)
	if len(results) != 5 || out.code != 0 || !strings.Contains(out.stderr, "3 invalid_job, 1 failed, 1 ok") {
		t.Fatalf("%+v", out)
	}
	for index, w := range []want{
		{"id": "first", "stdout": "default\n", "isolation.warm": true},
		{"status": "invalid_job", "message has": "line 4"},
		{"status": "invalid_job"},
		{"status": "invalid_job", "message has": "HUTCH_MAX_JOB_SIZE"},
		{"status": "failed", "stdout": "own\n", "exit_code": 3},
	} {
		w["index"] = index
		results[index].expect(t, w)
	}
	if !strings.Contains(results[1].raw, `"id":12345678901234567890`) {
		t.Errorf("the id was not echoed exactly: %s", results[1])
	}
}

func TestBatchCancelsRunningAndWaitingJobs(t *testing.T) {
	t.Parallel()
	b := newHome(t, "base").startBatch("--parallel", "2")
	endless := fields{"command": []string{"sleep", "600"}, "limits": fields{"timeout": "none"}}
	b.send(endless)
	b.run(fields{"command": []string{"true"}}).expect(t, want{"index": 1})
	b.send(endless)
	b.send(endless)
	for _, index := range []int{3, 0, 2} {
		b.run(fields{"cancel": index}).expect(t, want{"index": index, "status": "cancelled"})
	}
	b.send(fields{"cancel": 0})
	b.run(fields{"command": []string{"true"}}).expect(t, want{"index": 4})
}

func TestBatchAnswersWhatItHasReadWhenInterrupted(t *testing.T) {
	t.Parallel()
	b := newHome(t, "base").startBatch("--parallel", "1")
	for range 3 {
		b.send(fields{"command": []string{"sleep", "600"}})
	}
	b.run("{").expect(t, want{"index": 3, "status": "invalid_job"})
	check(t, b.cmd.Process.Signal(syscall.SIGTERM))
	for range 3 {
		b.receive().expect(t, want{"status": "cancelled"})
	}
	if b.close(); b.cmd.ProcessState.ExitCode() != 128+int(syscall.SIGTERM) {
		t.Errorf("ended with %v", b.cmd.ProcessState)
	}
}

func TestBatchDoesNotCountTimeInTheQueue(t *testing.T) {
	t.Parallel()
	b := newHome(t, "base").startBatch("--parallel", "1")
	givenTime(t, func(limit time.Duration) error {
		b.send(shell(fmt.Sprint("sleep ", limit.Seconds()+0.5), fields{"timeout": "none"}))
		b.send(shell("echo second", fields{"timeout": limit.Seconds()}))
		b.receive().expect(t, want{"stdout": ""})
		return b.receive().mismatch(want{"stdout": "second\n"})
	})
}

func TestBatchKeepsTheOrderOfASessionsSteps(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id, b := h.session("--image", "base"), h.startBatch()
	const steps = 12
	for step := range steps {
		b.send(fields{"session_id": id, "command": []string{"sh", "-c", fmt.Sprintf("printf %d, >> order; cat order", step)}})
	}
	var results []result
	for range steps {
		results = append(results, b.receive())
	}
	last := slices.MaxFunc(results, func(a, b result) int { return *a.Index - *b.Index })
	last.expect(t, want{"stdout": "0,1,2,3,4,5,6,7,8,9,10,11,", "session_id": id})
}

func TestBatchNeedsAllowPathForHostFiles(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	j := fields{"command": []string{"cat", "in"}, "files": []fields{{"path": "in", "source": h.write("given/in", "text")}}}
	run := h.batchRunner()
	run(j).expect(t, want{"status": "invalid_job", "reason": "path_not_allowed"})
	run(j, "--allow-path", h.Work+"/given").expect(t, want{"stdout": "text"})
}

func TestBatchRefusesBadFlagsAtOnce(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	for remedy, args := range map[string][]string{
		"1 or more":      {"--parallel", "-1"},
		"such as pandas": {"--preload", "os; x"},
		"--no-fork":      {"--preload", "os", "--no-fork"},
		"limits":         {"--defaults", h.write("defaults.json", `{"limitz": {}}`)},
		"missing.jsonl":  {"missing.jsonl"},
		"it is a folder": {"."},
		"name a file":    {"--defaults", "-"},
	} {
		if out := h.call(append([]string{"batch"}, args...)...); out.code != 125 || out.stdout != "" || !strings.Contains(out.stderr, remedy) {
			t.Errorf("%q: %+v", args, out)
		}
	}
}

func TestCleanupReplacesATemplateThatDied(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	b, j := h.startBatch("--parallel", "1"), fields{"language": "python", "code": "print(1)"}
	for _, victim := range []string{"hutch_template.py", "hutch-guest"} {
		b.run(j).expect(t, want{"stdout": "1\n", "isolation.forked": true})
		killed := 0
		for _, process := range h.processes() {
			var pid int
			if _, err := fmt.Sscanf(process, "process %d", &pid); err == nil && strings.Contains(process, victim) && syscall.Kill(pid, syscall.SIGKILL) == nil {
				killed++
			}
		}
		if killed == 0 {
			t.Fatalf("no %s among %q", victim, h.processes())
		}
	}
	b.run(j).expect(t, want{"stdout": "1\n", "isolation.forked": true})
}

func TestBatchFollowsAnImageThatIsReplaced(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	cached := newHome(t, "base")
	cached.must("image", "export", "base", h.Work+"/base.tar")
	h.must("image", "import", "base", h.Work+"/base.tar")
	b, j := h.startBatch("--parallel", "1"), job.Job{Command: []string{"cat", "/home/user/mark"}}
	b.run(j).expect(t, want{"status": "failed"})
	h.must("session", "commit", h.session("--image", "base", "--setup", "echo new > mark"), "base")
	b.run(j).expect(t, want{"stdout": "new\n"})
}
