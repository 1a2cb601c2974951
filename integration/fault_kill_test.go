package integration

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hutch/hutch/internal/testbed"
)

// stressed is true under "make stress", which tries each fault far more often.
func stressed() bool { return os.Getenv("HUTCH_STRESS") == "full" }

func trials(short, full int) int {
	if stressed() {
		return full
	}
	return short
}

// atMoments calls try with seeded moments, one in each equal part of a little more than the time that it takes unhindered.
func atMoments(t *testing.T, try func(after time.Duration) (took time.Duration)) {
	t.Helper()
	try(patience)
	whole, count, random := try(patience)*5/4, trials(8, 200), rand.New(rand.NewPCG(1, 2))
	for i := 0; i < count && !t.Failed(); i++ {
		try(time.Duration(float64(whole) * (float64(i) + random.Float64()) / float64(count)))
	}
	t.Logf("%d kills within %v", count, whole)
}

// runUntil runs a command and, if it still runs after that long, calls kill. It returns the whole lines of its stdout.
func runUntil(t *testing.T, cmd *exec.Cmd, after time.Duration, kill func()) (lines []string, took time.Duration) {
	t.Helper()
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	check(t, cmd.Start())
	began, killed := time.Now(), make(chan struct{})
	timer := time.AfterFunc(after, func() { kill(); close(killed) })
	err := cmd.Wait()
	if !timer.Stop() {
		<-killed
	} else if err != nil {
		t.Fatalf("%s failed although nothing was killed: %v\n%.2000s", cmd, err, &stdout)
	}
	lines = strings.Split(stdout.String(), "\n")
	return lines[:len(lines)-1], time.Since(began)
}

func killAfter(t *testing.T, cmd *exec.Cmd, after time.Duration) (lines []string, took time.Duration) {
	t.Helper()
	return runUntil(t, cmd, after, func() { _ = cmd.Process.Kill() })
}

// hasFrozenGroup is for cgroup v1, where a frozen process stays, without running, until a later command thaws it.
func (h *home) hasFrozenGroup() bool {
	return slices.ContainsFunc(h.cgroups(), func(group string) bool {
		switches := slices.Concat(glob(group+"/freezer.state"), glob(group+"/*/freezer.state"), glob(group+"/*/*/freezer.state"))
		return slices.ContainsFunc(switches, func(path string) bool { return contentOf(path) == "FROZEN\n" })
	})
}

// expectRecovery checks that nothing runs on by itself, and that the next command clears the rest.
func (h *home) expectRecovery() {
	h.t.Helper()
	eventually(h.t, "nothing runs any more", func() bool { return len(h.processes()) == 0 || h.hasFrozenGroup() })
	h.must("exec", "true")
	h.checkNothingLeft()
	if partial := glob(h.Dir + "/workspaces/.incoming/*"); len(partial) > 0 {
		h.t.Errorf("left behind: %q", partial)
	}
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

func TestFaultKillDuringJobs(t *testing.T) {
	t.Parallel()
	const detached = "setsid sleep 600 & head -c 100 /dev/urandom >file"
	batch := strings.Repeat(jobLine(t, shell(detached, nil))+jobLine(t, pythonJob("user", "import os; open('f', 'wb').write(os.urandom(9))")), 6)
	for name, c := range map[string]struct {
		stdin string
		args  []string
	}{
		"run":             {args: []string{"exec", "--json", "--setup", detached, "--", "sh", "-c", detached}},
		"run on a disk":   {args: []string{"exec", "--json", "--disk", "300m", "--", "sh", "-c", detached}},
		"batch":           {stdin: batch, args: []string{"batch", "--parallel", "2"}},
		"workspace write": {args: []string{"exec", "--json", "--", "sh", "-c", "head -c 12M /dev/urandom | split -b 40k"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t, "base", "python")
			atMoments(t, func(after time.Duration) time.Duration {
				cmd := h.command(c.args...)
				cmd.Stdin = strings.NewReader(c.stdin)
				results, took := killAfter(t, cmd, after)
				h.expectRecovery()
				h.expectWholeObjects(results)
				return took
			})
		})
	}
}

func TestFaultKillDuringASessionStep(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"client", "supervisor"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			h := newHome(t, "base")
			id, steps, acknowledged := h.session(baseSession...), 0, ""
			atMoments(t, func(after time.Duration) time.Duration {
				steps++
				cmd := h.command("run", "--json", "--session", id, "--lang", "bash", "-c", fmt.Sprintf("sleep 0.01; seq %d >%[1]d", steps))
				kill := func() { _ = cmd.Process.Kill() }
				if supervisor := h.show(id).PID; victim == "supervisor" && supervisor > 0 {
					kill = func() { _ = syscall.Kill(supervisor, syscall.SIGKILL) }
				}
				results, took := runUntil(t, cmd, after, kill)
				if len(results) > 0 && parseResult(t, results[0], "").Success {
					acknowledged += fmt.Sprint(" ", steps)
				}
				h.cell(id, "for n in"+acknowledged+"; do [[ $(<$n) == $(seq $n) ]] || echo lost $n; done").
					expect(t, want{"stdout": "", "stderr": "", "changes": fields{}})
				return took
			})
			h.must("session", "rm", id)
			h.checkNoSessionLeft()
		})
	}
}

func TestFaultKillDuringAPut(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session("--image", "base", "--disk", "256m")
	const size = 24 << 20
	h.write("large", strings.Repeat("x", size))
	atMoments(t, func(after time.Duration) time.Duration {
		h.cell(id, "rm -f large; echo old >replaced").expect(t, nil)
		supervisor := h.show(id).PID
		put := h.through([]string{"sh", "-c", `"$0" session put $1 large && "$0" session put $1 large replaced`}, id)
		_, took := runUntil(t, put, after, func() { _ = syscall.Kill(supervisor, syscall.SIGKILL) })
		r := h.cell(id, fmt.Sprintf(`find . /.hutch* -type f ! -size %dc ! -name '.bash*' ! -name .profile -printf '%%p %%s\n' 2>/dev/null`, size))
		if r.Stdout != "" && r.Stdout != "./replaced 4\n" {
			t.Errorf("a kill after %v left %q", after, r.Stdout)
		}
		return took
	})
}

func TestFaultKillDuringSessionCreation(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	atMoments(t, func(after time.Duration) time.Duration {
		ids, took := killAfter(t, h.command(append([]string{"session", "create", "--setup", "echo set >up"}, baseSession...)...), after)
		for _, id := range ids {
			expectOutput(t, h.call("exec", "--session", id, "cat", "up"), 0, "set\n")
		}
		eventually(t, "no session is left", func() bool { h.call("session", "rm", "--all"); return len(h.sessionFolders()) == 0 })
		h.expectRecovery()
		return took
	})
}

// A frozen process cannot end by itself, and on cgroup v1 not even through SIGKILL.
func TestFaultKillDuringAFreeze(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id, caught := h.session(append([]string{"--setup", "echo kept >file"}, baseSession...)...), 0
	// A busy host can miss a freeze, so there are more attempts than kills.
	for attempt := 0; caught < trials(2, 100) && attempt < 1000; attempt++ {
		h.cell(id, "cat file; sleep 600 &").expect(t, want{"stdout": "kept\n"})
		var switches []string
		for _, group := range h.cgroups() {
			switches = append(switches, append(glob(group+"/steps-*/*/freezer.state"), glob(group+"/steps-*/*/cgroup.freeze")...)...)
		}
		frozen := func() bool {
			return slices.ContainsFunc(switches, func(path string) bool { state := contentOf(path); return state == "FROZEN\n" || state == "1\n" })
		}
		// The upper is read while frozen, and a large file makes that last.
		supervisor, step := h.show(id).PID, h.spawn("exec", "--session", id, "--no-store", "--", "sh", "-c", "head -c 8M /dev/urandom >large")
		for !frozen() && !strings.Contains(contentOf(fmt.Sprint("/proc/", step.cmd.Process.Pid, "/stat")), ") Z ") {
			runtime.Gosched()
		}
		check(t, syscall.Kill(supervisor, syscall.SIGKILL))
		if frozen() {
			caught++
		}
		step.wait()
	}
	h.cell(id, "cat file").expect(t, want{"stdout": "kept\n"})
	h.must("session", "rm", id)
	h.checkNoSessionLeft()
	if t.Logf("%d kills left a frozen group", caught); caught < trials(2, 100) {
		t.Error("too few kills came while the group was frozen")
	}
}

// manyFiles returns an image whose two layers have that many files each, with a mark in every one.
func manyFiles(count int, mark string) []byte {
	var layers [2][]any
	for i := range 2 * count {
		layers[i%2] = append(layers[i%2], fmt.Sprintf("d%d/%d=%s", i%10, i, strings.Repeat(mark, 100)))
	}
	return testbed.NewLayout(testbed.Tar(layers[0]...), testbed.Tar(layers[1]...)).Archive()
}

func TestFaultKillDuringAnImport(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	h.write("old.tar", string(manyFiles(10, "old")))
	h.write("new.tar", string(manyFiles(400, "new")))
	exported := func(file string) string {
		h.must("image", "import", "-q", "app", file)
		return h.must("image", "export", "-q", "app", "-")
	}
	wholeNew := exported("new.tar")
	atMoments(t, func(after time.Duration) time.Duration {
		wholeOld := exported("old.tar")
		h.must("image", "prune")
		said, took := killAfter(t, h.command("image", "import", "-q", "app", "new.tar"), after)
		if now := h.must("image", "export", "-q", "app", "-"); now != wholeNew && (now != wholeOld || len(said) > 0) {
			t.Errorf("after a kill at %v and the output %q, the image is not whole", after, said)
		}
		if left := glob(h.Dir + "/images/tmp/*"); len(left) > 0 {
			t.Errorf("left behind: %q", left)
		}
		return took
	})
}
