package integration

import (
	"net/http"
	"os"
	"strings"
)

const detaching = "setsid sleep 600 & head -c 100 /dev/urandom >file"

// killedJobs are the verbs whose sandboxes end with them.
var killedJobs = map[string]killedVerb{
	"exec":               storingJob("exec", "--json", "--setup", detaching, "--", "sh", "-c", detaching),
	"exec on a disk":     storingJob("exec", "--json", "--disk", "300m", "--", "sh", "-c", detaching),
	"exec on a terminal": storingJob("exec", "--json", "--tty", "--", "sh", "-c", detaching),
	"exec of many files": costly(storingJob("exec", "--json", "--", "sh", "-c", "head -c 4M /dev/urandom | split -b 40k")),
	"exec with a secret": {prepare: func(k *killer) func() {
		server := serveSecretly(k.home, needsKey(http.HandlerFunc(greet)))
		j := jobLine(k.t, secretJob("base", curlWithKey+"-f "+server.URL, server.address()))
		return func() {
			k.interruptWith(j, append([]string{"run", "--job", "-"}, server.trusted...)...)
			k.expectNowhereOnDisk(secretValue)
			k.expectRecovery()
		}
	}, costly: true},
	"run --out --patch": {prepare: func(k *killer) func() {
		args := []string{"run", "--no-store", "--out", "out", "--patch", "patch", "--lang", "bash", "-c", "seq 20000 >numbers"}
		k.must(args...)
		numbers, patch := mustRead(k.t, k.Work+"/out/numbers"), mustRead(k.t, k.Work+"/patch")
		k.host("rm", "out/numbers", "patch")
		return func() {
			_, done := k.interrupt(args...)
			k.expectWholeOrAbsent(done, "out/numbers", numbers)
			k.expectWholeOrAbsent(done, "patch", patch)
			k.expectRecovery()
		}
	}},
	"exec --linger, first": lingeringJob(0),
	"exec --linger, later": lingeringJob(2),
	"pool stop": {prepare: func(k *killer) func() {
		return func() {
			k.must("exec", "--linger", "1h", "true")
			k.must("exec", "--linger", "1h", "true")
			k.interrupt("pool", "stop")
			k.must("exec", "--linger", "1h", "true")
			k.must("pool", "stop")
			k.expectRecovery()
		}
	}, costly: true},
	"run --checker":    judgingJob("--checker", "setsid sleep 600 &"),
	"run --interactor": judgingJob("--interactor", "echo 1 2; read -r sum; [ $sum = 3 ]"),
	"batch": {prepare: func(k *killer) func() {
		needImages(k.t, "python")
		jobs := strings.Repeat(jobLine(k.t, shell(detaching, nil))+jobLine(k.t, pythonJob("user", "import os; open('f', 'wb').write(os.urandom(9))")), 3)
		return func() {
			results, _ := k.interruptWith(jobs, "batch", "--parallel", "2")
			k.expectRecovery()
			k.expectWholeObjects(results)
		}
	}, costly: true},
	"seccomp learn": {prepare: func(k *killer) func() {
		args := []string{"seccomp", "learn", "--save", "learned.json", "--lang", "bash", "-c", "echo"}
		k.must(args...)
		profile := mustRead(k.t, k.Work+"/learned.json")
		check(k.t, os.Remove(k.Work+"/learned.json"))
		return func() {
			_, done := k.interrupt(args...)
			k.expectWholeOrAbsent(done, "learned.json", profile)
			k.expectRecovery()
		}
	}},
	"doctor": {prepare: func(k *killer) func() {
		return func() {
			k.interrupt("doctor")
			k.expectRecovery()
		}
	}, costly: true},
}

func costly(verb killedVerb) killedVerb {
	verb.costly = true
	return verb
}

// lingeringJob is a call that comes after so many others. Its worker may stay, and nothing of its job.
func lingeringJob(earlier int) killedVerb {
	return killedVerb{prepare: func(k *killer) func() {
		return func() {
			for range earlier {
				k.must("exec", "--linger", "1h", "true")
			}
			results, _ := k.interrupt("exec", "--linger", "1h", "--json", "--", "sh", "-c", detaching)
			eventually(k.t, "nothing of the job runs", func() bool {
				return !strings.Contains(strings.Join(k.processes(), ""), "sleep 600") || k.hasFrozenGroup()
			})
			k.must("pool", "stop")
			k.expectRecovery()
			k.expectWholeObjects(results)
		}
	}}
}

// storingJob is a command that prints a Result with stored files.
func storingJob(args ...string) killedVerb {
	return killedVerb{prepare: func(k *killer) func() {
		return func() {
			results, _ := k.interrupt(args...)
			k.expectRecovery()
			k.expectWholeObjects(results)
		}
	}}
}

func judgingJob(flag, script string) killedVerb {
	return killedVerb{prepare: func(k *killer) func() {
		for _, name := range []string{"1", "2"} {
			k.write("tests/"+name+".in", "1 2\n")
			k.write("tests/"+name+".ans", "3\n")
		}
		args := []string{"run", k.write("add.sh", addingScript), "--cases", "tests", flag, k.write("judge.sh", script)}
		return func() {
			k.interrupt(args...)
			k.expectRecovery()
		}
	}}
}

// expectWholeObjects checks that each stored file has the content that it is named after, and that the Results' are among them.
func (h *home) expectWholeObjects(results []string) {
	h.t.Helper()
	stored := map[string]bool{}
	for _, file := range h.stored() {
		if stored[file.ID] = true; idOf(contentOf(h.Dir+"/workspaces/default/objects/"+file.ID)) != file.ID {
			h.t.Errorf("the stored file %s is damaged", file.ID)
		}
	}
	for _, line := range results {
		r := parseResult(h.t, line, "")
		r.expect(h.t, want{"files.0.workspace_ref has": "workspace://"})
		for _, file := range r.Files {
			if !stored[file.SHA256] {
				h.t.Errorf("%s was handed out, and is not stored", file.WorkspaceRef)
			}
		}
	}
	h.must("workspace", "prune", "--older-than", "0")
}
