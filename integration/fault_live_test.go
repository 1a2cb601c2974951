package integration

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// eachVictim runs a test twice. Its interrupt runs a command of the session, and kills that or the supervisor after a time.
func eachVictim(t *testing.T, test func(t *testing.T, h *home, id string, interrupt func(after time.Duration, args ...string) ([]string, time.Duration))) {
	t.Helper()
	for _, victim := range []string{"client", "supervisor"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			h := newHome(t, "base")
			id := h.session("--image", "base", "--disk", "64m", "--no-store", "--setup", "echo set >up")
			test(t, h, id, func(after time.Duration, args ...string) ([]string, time.Duration) {
				h.must("session", "ps", id)
				cmd, supervisor := h.through([]string{"sh", "-c", strings.Join(args, " ")}), h.show(id).PID
				cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				return runUntil(t, cmd, after, func() {
					if victim == "client" {
						supervisor = -cmd.Process.Pid
					}
					_ = syscall.Kill(supervisor, syscall.SIGKILL)
				})
			})
			eventually(t, "no session is left", func() bool { h.call("session", "rm", "--all"); return len(h.sessionFolders()) == 0 })
			h.checkNoSessionLeft()
		})
	}
}

// stamp has every one of many files hold a number, and expectStamp finds all with the same one of these.
func (h *home) stamp(id string, number int) {
	h.t.Helper()
	h.step(id, fmt.Sprintf("rm -rf d; mkdir d; for n in $(seq 100); do echo %d >d/$n; done; ln d/1 d/101", number)).expect(h.t, nil)
}

func (h *home) expectStamp(id string, numbers ...int) {
	h.t.Helper()
	r := h.step(id, "cat d/* up | uniq -c | xargs; stat -c %h d/1")
	if !slices.ContainsFunc(numbers, func(number int) bool { return r.Stdout == fmt.Sprintf("101 %d 1 set\n2\n", number) }) {
		h.t.Errorf("want one of %v in %s", numbers, r)
	}
}

// expectTidy checks that the session has one disk, and no layer that its checkpoints do not need.
func (h *home) expectTidy(id string, mostLayers int) {
	h.t.Helper()
	disks, drafts := glob(h.Dir+"/sessions/"+id+"/files*"), glob(h.Dir+"/sessions/*/layers/draft")
	if len(disks) != 1 || len(drafts) > 0 || len(h.layers()) > mostLayers {
		h.t.Errorf("left behind: %q %q %q", disks, drafts, h.layers())
	}
}

func TestFaultKillDuringACheckpoint(t *testing.T) {
	t.Parallel()
	eachVictim(t, func(t *testing.T, h *home, id string, interrupt func(time.Duration, ...string) ([]string, time.Duration)) {
		number := 0
		atMoments(t, func(after time.Duration) time.Duration {
			number++
			h.stamp(id, number)
			said, took := interrupt(after, `"$0" session checkpoint`, id, `new && "$0" session checkpoint`, id, `extra && "$0" session checkpoints --rm extra`, id)
			h.expectStamp(id, number)
			list := h.checkpoints(id)
			if len(said) > 0 && len(list) == 0 {
				t.Errorf("the checkpoint %q is lost", said)
			}
			for _, each := range list {
				fork := h.fork(id, "--from", each.Name)[0]
				h.expectStamp(fork, number)
				h.must("session", "rm", fork)
				h.must("session", "checkpoints", id, "--rm", each.Name)
			}
			h.expectTidy(id, 0)
			return took
		})
	})
}

func TestFaultKillDuringARollback(t *testing.T) {
	t.Parallel()
	eachVictim(t, func(t *testing.T, h *home, id string, interrupt func(time.Duration, ...string) ([]string, time.Duration)) {
		h.stamp(id, 1)
		h.must("session", "checkpoint", id)
		atMoments(t, func(after time.Duration) time.Duration {
			h.stamp(id, 2)
			said, took := interrupt(after, `"$0" session rollback --json`, id)
			if len(said) > 0 && strings.Contains(said[0], `"name"`) {
				h.expectStamp(id, 1)
			} else {
				h.expectStamp(id, 1, 2)
			}
			h.expectTidy(id, 1)
			return took
		})
	})
}

func TestFaultKillDuringAFork(t *testing.T) {
	t.Parallel()
	eachVictim(t, func(t *testing.T, h *home, id string, interrupt func(time.Duration, ...string) ([]string, time.Duration)) {
		number := 0
		atMoments(t, func(after time.Duration) time.Duration {
			number++
			h.stamp(id, number)
			said, took := interrupt(after, `"$0" session fork --count 2`, id)
			for _, each := range append(said, id) {
				h.expectStamp(each, number)
			}
			// A fork whose id was not printed is whole, or goes by itself.
			eventually(t, "only the parent is left", func() bool {
				for listed := range strings.FieldsSeq(h.must("session", "ls")) {
					if len(listed) == len(id) && listed != id && strings.Trim(listed, "0123456789abcdef") == "" {
						h.expectStamp(listed, number)
						h.must("session", "rm", listed)
					}
				}
				return len(h.sessionFolders()) == 1
			})
			h.expectTidy(id, number)
			return took
		})
	})
}

func TestFaultKillDuringTheVerbsOfProcesses(t *testing.T) {
	t.Parallel()
	const script = `set -e; id=%s; s() { verb=$1; shift; "$0" session $verb $id "$@"; }
		p=$("$0" exec -s $id --detach --keep-stdin cat); echo $p; s pause; s resume; echo in | s send $p; s ps >/dev/null
		s forward 80 >/dev/full 2>/dev/null || true; echo exit | s shell >/dev/null; "$0" session files mkdir $id new; "$0" session files mv $id new old; "$0" session files rm $id old
		s signal $p; s attach $p >/dev/null 2>&1 || s wait $p --json >/dev/null`
	eachVictim(t, func(t *testing.T, h *home, id string, interrupt func(time.Duration, ...string) ([]string, time.Duration)) {
		h.stamp(id, 1)
		atMoments(t, func(after time.Duration) time.Duration {
			said, took := interrupt(after, fmt.Sprintf(script, id))
			h.must("session", "resume", id)
			h.expectStamp(id, 1)
			listed := h.ps(id)
			for _, p := range listed {
				if said = slices.DeleteFunc(said, func(id string) bool { return id == p.ID }); p.Running && p.Command[0] == "cat" {
					h.must("session", "signal", id, p.ID, "KILL")
				}
				if p.Running { // A shell ends with its client.
					h.awaitProcess(id, p.ID)
				}
			}
			if len(said) > 0 {
				t.Errorf("%q is not among %+v", said, listed)
			}
			h.step(id, "rm -rf new old; pgrep -xc 'cat|bash'; true").expect(t, want{"stdout": "0\n"})
			return took
		})
	})
}
