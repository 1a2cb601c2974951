package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestFaultOfABatchsReader(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	gone := h.spawn("batch", "--quiet")
	_, err := gone.stdin.WriteString(jobLine(t, shell("sleep $((1000 + 1))", fields{"timeout": "none"})))
	check(t, err)
	eventually(t, "the job runs", func() bool { return h.isRunning("sleep 1001") })
	check(t, gone.pipe.Close())
	expectOutput(t, gone.waitUnread(), 128+int(syscall.SIGPIPE), "")

	const jobs = 40
	h.write("jobs", strings.Repeat(jobLine(t, shell("yes | head -c 1M", nil)), jobs))
	stalled := h.spawn("batch", "--quiet", "--parallel", "2", "--audit-log", "audit", "jobs")
	stalled.awaitFull()
	h.must("exec", "sleep", "0.5") // Time in which it could run ahead.
	if done := strings.Count(contentOf(h.Work+"/audit"), "\n"); done > 4 {
		t.Errorf("%d jobs ran while nothing was read", done)
	}
	if results := resultsOf(t, stalled.wait()); len(results) != jobs {
		t.Errorf("%d Results came", len(results))
	}
}

func TestFaultOfSixtyFourCommandsAtOnce(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	h.foreignArchive("app.tar")
	h.must("image", "import", "-q", "app", "app.tar")
	j := fields{"image": "app", "command": []string{"account"}}
	var (
		mutex    sync.Mutex
		outcomes = map[string]int{}
	)
	// A job either runs on a whole image, or is told that there is none.
	judge := func(r result) {
		if r.Reason != "image_missing" {
			r.expect(t, want{"stdout": "user /home/user /home/user bare\n"})
		}
		mutex.Lock()
		defer mutex.Unlock()
		outcomes[string(r.Status)]++
	}
	install := func() { h.must("image", "import", "-q", "app", "app.tar") }
	commands := []func(){
		install, install,
		func() { judge(h.run(j)) },
		func() { judge(h.run(j)) },
		func() { judge(resultsOf(t, h.callWith(jobLine(t, j), "batch"))[0]) },
		func() {
			if created := h.result("session", "create", "--json", "--image", "app", "--disk", "16m"); !created.Success {
				judge(created)
			} else {
				judge(h.run(fields{"session_id": created.SessionID, "command": j["command"]}))
				h.must("session", "rm", created.SessionID)
			}
		},
		func() {
			if out := h.call("image", "rm", "app"); out.code != 0 {
				expectOutput(t, out, 125, "", "not installed")
			}
		},
		func() { h.must("image", "prune") },
		func() { h.must("image", "ls"); h.must("session", "ls") },
		func() { h.must("workspace", "prune", "--older-than", "0") },
	}
	random := rand.New(rand.NewPCG(1, 2))
	// In one round, every job may come while the image is removed.
	for round := 0; round < trials(2, 40) || outcomes["ok"] == 0 && round < 40; round++ {
		var running sync.WaitGroup
		for range 64 {
			running.Go(commands[random.IntN(len(commands))])
		}
		running.Wait()
		h.sandboxes.all()
	}
	if t.Logf("jobs by status: %v", outcomes); outcomes["ok"] == 0 {
		t.Error("no job ran")
	}
}

// TestLimitPids, TestLimitMemory and TestLimitDisk show that the limits which hold these programs work.
func TestFaultOfNoisyNeighbours(t *testing.T) {
	t.Parallel()
	const takeWatchers = `
import ctypes, time
taken = 0
while taken < 100 and ctypes.CDLL(None).inotify_init() >= 0: taken += 1
print(taken)
time.sleep(0.5)`
	h := newHome(t, "base", "python")
	tight := fields{"timeout": 1, "memory": "64m", "pids": 64, "cpus": 0.5}
	h.run(shell("exec sh -c 'for n in $(seq 100); do sleep 600 & done'", fields{"pids": 64})).expect(t, want{"status": "failed", "message has": "--pids"})
	if h.run(shell(hog("100"), fields{"memory": "64m"})).expect(t, want{"status": "out_of_memory"}); t.Failed() {
		return // A bomb or a hog would have no limit.
	}
	noisy := []struct {
		job      fields
		expected want
	}{
		{shell("bomb() { bomb | bomb & }; bomb 2>/dev/null; while :; do :; done", tight), want{"status": "timeout"}},
		{shell("tail /dev/zero", fields{"memory": "64m"}), want{"status": "out_of_memory", "reason": "memory"}},
		{shell("yes", fields{"cpu_time": 0.2, "output": "1k"}), want{"status": "timeout", "truncated": true}},
		{shell("cd /tmp; set -e; for ((n = 0; ; n++)); do : >$n; done", fields{"disk": "8m"}), want{"status": "failed", "message has": "--disk"}},
		{pythonJob("root", takeWatchers), want{"stdout": "16\n"}},
	}
	const ordinary = `
import ctypes, subprocess
assert ctypes.CDLL(None).inotify_init() >= 0
open("out", "w").write(subprocess.getoutput("echo %d"))
print(len(bytearray(20 << 20)))`
	var lines strings.Builder
	var expected []want
	for i := range trials(1, 40) * len(noisy) {
		lines.WriteString(jobLine(t, noisy[i%len(noisy)].job))
		expected = append(expected, noisy[i%len(noisy)].expected)
		for range 4 {
			lines.WriteString(jobLine(t, pythonJob("user", fmt.Sprintf(ordinary, len(expected)))))
			expected = append(expected, want{"stdout": "20971520\n", "files.0.content": fmt.Sprint(len(expected))})
		}
	}
	results := resultsOf(t, h.callWith(lines.String(), "batch", "--ordered", "--parallel", "6"))
	if len(results) != len(expected) {
		t.Fatalf("%d Results came for %d jobs", len(results), len(expected))
	}
	for i, r := range results {
		r.expect(t, expected[i])
	}
}
