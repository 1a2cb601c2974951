package integration

import (
	"os"
	"strings"
	"sync"
	"testing"
)

// learn learns from Python code into learned.json.
func (h *home) learn(code string, flags ...string) output {
	h.t.Helper()
	return h.call(append([]string{"seccomp", "learn", "--save", "learned.json", "--lang", "python", "-c", code}, flags...)...)
}

func underLearned(h *home, code string) fields {
	return fields{"language": "python", "code": code, "seccomp": h.Work + "/learned.json", "on_denial": "kill"}
}

func TestSeccompLearnsFromPandas(t *testing.T) {
	t.Parallel()
	const script = `
import pandas as pd
pd.DataFrame({"k": list("abab") * 500, "v": range(2000)}).to_csv("data.csv", index=False)
print(pd.read_csv("data.csv").groupby("k").v.sum().to_dict())`
	const printed = "{'a': 999000, 'b': 1000000}\n"
	h := newHome(t, "python-data")
	withPandas := underLearned(h, script)
	withPandas["image"] = "python-data"
	if out := h.learn(script, "--image", "python-data"); out.code != 0 || out.stdout != printed || !strings.Contains(out.stderr, "learned.json allows") {
		t.Fatalf("got %+v", out)
	}
	runs := 2
	if os.Getenv("HUTCH_STRESS") == "full" {
		runs = 100
	}
	for _, run := range []runner{h.run, h.batchRunner()} {
		for range runs {
			run(withPandas, "--allow-path", h.Work).expect(t, want{"stdout": printed, "denied": []any{}})
		}
		run(underLearned(h, "import socket; socket.socket()"), "--allow-path", h.Work).expect(t, want{"status": "denied", "denies": "socket"})
	}
}

func TestSeccompLearnMergesRuns(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	programs := []string{"import os; os.umask(0)", "import os; os.pipe(); raise SystemExit(3)", "import os; os.getppid()"}
	var running sync.WaitGroup
	for _, code := range programs {
		running.Go(func() { h.learn(code) })
	}
	running.Wait()
	for _, code := range programs {
		if r := h.run(underLearned(h, code)); len(r.Denied) > 0 || r.Status != "ok" && r.ExitCode != 3 {
			t.Errorf("%s: %s", code, r)
		}
	}
	h.learn(tracesItself, "--replace")
	h.run(underLearned(h, programs[0])).expect(t, want{"status": "denied", "denies": "umask"})
	h.run(underLearned(h, tracesItself)).expect(t, want{"status": "denied", "denies": "ptrace"})
}

func TestSeccompLearnLosesNothing(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	const own = `{"extends": "default", "allow": ["ptrace"]}`
	path := h.write("learned.json", own)
	for _, c := range []struct {
		flags []string
		code  int
		says  string
	}{
		{nil, 125, "--replace"},
		{[]string{"--replace", "--seccomp", "strict"}, 125, "remove --seccomp"},
		{[]string{"--save", "missing/learned.json"}, 125, "choose a folder"},
		{[]string{"--save", "."}, 125, "not a regular file"},
		{[]string{"--save", ""}, 125, "--save FILE"},
		{[]string{"--replace", "--timeout", "0.2"}, 124, "nothing was saved"},
	} {
		if out := h.learn("import time; time.sleep(60)", c.flags...); out.code != c.code || !strings.Contains(out.stderr, c.says) || contentOf(path) != own {
			t.Errorf("with %q: %+v; the file holds %.100s", c.flags, out, contentOf(path))
		}
	}
}
