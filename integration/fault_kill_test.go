package integration

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// stressed is true under "make stress", which tries each fault far more often.
func stressed() bool { return os.Getenv("HUTCH_STRESS") == "full" }

func trials(short, full int) int {
	if stressed() {
		return full
	}
	return short
}

// killedVerb is a row of TestFaultKill.
type killedVerb struct {
	// prepare returns a trial, which calls interrupt or during once, and then checks what is left.
	prepare func(k *killer) (trial func())
	// ofSession gives the verb a session, and has it tried twice: the kill hits the client, or the supervisor.
	ofSession bool
	// ownStore gives it an image store of its own, in which "base" is a tinyImage.
	ownStore bool
	// costly verbs get a quarter of the kills that the others do.
	costly bool
}

func (v killedVerb) victims() []string {
	if v.ofSession {
		return []string{"client", "supervisor"}
	}
	return []string{"hutch"}
}

func (v killedVerb) weight() int {
	if v.costly {
		return 1
	}
	return 4
}

// TestFaultKill sends SIGKILL at random moments, as TestFaultKill/VERB/VICTIM. Only kills that meet the verb at work count.
func TestFaultKill(t *testing.T) {
	t.Parallel()
	const fullCount = 10_000
	verbs, weights := map[string]killedVerb{}, 0
	for _, table := range []map[string]killedVerb{killedJobs, killedStores, killedSessions, killedProcesses, killedServers} {
		maps.Copy(verbs, table)
	}
	for _, verb := range verbs {
		weights += verb.weight() * len(verb.victims())
	}
	for name, verb := range verbs {
		for _, victim := range verb.victims() {
			t.Run(name+"/"+victim, func(t *testing.T) {
				t.Parallel()
				k := newKiller(t, verb, victim)
				trial := verb.prepare(k)
				for count := trials(2, fullCount*verb.weight()/weights+1); k.hits < count && !t.Failed(); {
					k.trial++
					trial()
				}
				t.Logf("%s, %s: %d kills in %d trials; the last came after %v", name, victim, k.hits, k.trial, k.moment)
				if verb.ofSession {
					k.removeSessions()
					k.checkNoSessionLeft()
				}
			})
		}
	}
}

// killer chooses the moments for one verb.
type killer struct {
	*home
	// id is that of the verb's session, if it has one.
	id           string
	atSupervisor bool
	// trial counts from 1. The first is left to finish, which shows how long the verb takes.
	trial, hits    int
	window, moment time.Duration
	random         *rand.Rand
}

func newKiller(t *testing.T, verb killedVerb, victim string) *killer {
	t.Helper()
	k := &killer{atSupervisor: victim == "supervisor", random: rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(t.Name()))), 0))}
	if verb.ownStore {
		k.home = newEmptyHome(t)
		k.must("image", "import", "-q", "base", k.write("base.tar", k.tinyImage()))
	} else {
		k.home = newHome(t, "base")
	}
	if verb.ofSession {
		k.id = k.session("--image", "base", "--disk", "64m", "--no-store", "--allow-host", "a.example", "--timeout", "none", "--ttl", "2h")
	}
	return k
}

// during calls work, and kills the victim if that has not returned by the next moment. It reports whether work succeeded.
func (k *killer) during(victim *os.Process, work func() error) bool {
	k.t.Helper()
	if k.moment = time.Duration(k.random.Float64() * float64(k.window)); k.trial == 1 {
		k.moment = patience
	}
	began, hit := time.Now(), make(chan bool, 1)
	timer := time.AfterFunc(k.moment, func() { hit <- !hasEnded(victim.Pid) && victim.Kill() == nil })
	err := work()
	// The window follows the machine's load, and stays a little longer than the verb takes.
	if !timer.Stop() && <-hit {
		k.hits++
		k.window += k.window / 20
	} else if k.window = time.Since(began) * 9 / 8; err != nil {
		k.t.Fatalf("trial %d failed although nothing was killed: %v", k.trial, err)
	}
	return err == nil
}

func hasEnded(pid int) bool {
	stat := contentOf(fmt.Sprint("/proc/", pid, "/stat"))
	return stat == "" || strings.Contains(stat, ") Z ")
}

// supervisor returns nil if the client is the victim.
func (k *killer) supervisor() *os.Process {
	k.t.Helper()
	if !k.atSupervisor {
		return nil
	}
	pid := k.show(k.id).PID
	if pid <= 0 {
		k.t.Fatal("the session has no supervisor: end each trial with a command that needs one")
	}
	process, err := os.FindProcess(pid)
	check(k.t, err)
	return process
}

// interrupt runs hutch with a kill at the next moment. It returns the whole lines of its stdout, and whether it exited with 0.
func (k *killer) interrupt(args ...string) (lines []string, done bool) {
	k.t.Helper()
	return k.interruptWith("", args...)
}

// interruptWith is interrupt with something on stdin.
func (k *killer) interruptWith(stdin string, args ...string) (lines []string, done bool) {
	k.t.Helper()
	var stdout, stderr strings.Builder
	cmd, supervisor := k.command(args...), k.supervisor()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	check(k.t, cmd.Start())
	done = k.during(cmp.Or(supervisor, cmd.Process), func() error {
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("%s: %w\n%.2000s%.2000s", cmd, err, &stdout, &stderr)
		}
		return nil
	})
	if strings.Contains(stderr.String(), "goroutine ") {
		k.t.Errorf("%s crashed: %s", cmd, &stderr)
	}
	lines = strings.Split(stdout.String(), "\n")
	return lines[:len(lines)-1], done
}

// expectOldOrNew checks a state that a verb was to change. Once the verb has said that it is done, only the new one will do.
func (k *killer) expectOldOrNew(done bool, got, old, changed string) {
	k.t.Helper()
	if got != changed && (done || got != old) {
		k.t.Errorf("done is %v, and the state is %.500q; it was %.500q, and was to become %.500q", done, got, old, changed)
	}
}

// expectWholeOrAbsent checks a file that a verb was to make in the working directory, and removes it.
func (k *killer) expectWholeOrAbsent(done bool, name, content string) {
	k.t.Helper()
	path := k.Work + "/" + name
	if got, err := os.ReadFile(path); string(got) != content && (done || err == nil) {
		k.t.Errorf("done is %v, and %s has %d bytes, not the %d that are right: %v", done, name, len(got), len(content), err)
	}
	if left := glob(filepath.Dir(path) + "/.hutch*"); len(left) > 0 {
		k.t.Errorf("left behind: %q", left)
	}
	check(k.t, os.RemoveAll(path))
}

// removeSessions also waits for those that were being made.
func (h *home) removeSessions() {
	h.t.Helper()
	eventually(h.t, "no session is left", func() bool { h.call("session", "rm", "--all"); return len(h.sessionFolders()) == 0 })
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
		for !frozen() && !hasEnded(step.cmd.Process.Pid) {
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
