package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hutch/hutch/runtime/session"
)

func (h *home) show(id string) (info session.Info) {
	h.t.Helper()
	check(h.t, json.Unmarshal([]byte(h.must("session", "show", "--json", id)), &info))
	return info
}

// cell runs bash code as a step.
func (h *home) cell(id, code string) result {
	h.t.Helper()
	return h.run(fields{"session_id": id, "language": "bash", "code": code, "limits": fields{"timeout": patience.Seconds()}})
}

func (h *home) killSupervisor(id string) {
	h.t.Helper()
	h.signalSupervisor(id, syscall.SIGKILL)
}

func (h *home) signalSupervisor(id string, signal syscall.Signal) {
	h.t.Helper()
	info := h.show(id)
	if info.PID <= 0 {
		h.t.Fatalf("there is no supervisor: %+v", info)
	}
	check(h.t, syscall.Kill(info.PID, signal))
	eventually(h.t, "the supervisor is gone", func() bool { return h.show(id).State == "stopped" })
}

func (h *home) sessionFolders() []string {
	return glob(h.Dir + "/sessions/" + strings.Repeat("[0-9a-f]", 16))
}

func (h *home) checkNoSessionLeft() {
	h.t.Helper()
	if left := append(h.sessionFolders(), h.layers()...); len(left) > 0 {
		h.t.Errorf("left behind: %q", left)
	}
	h.checkNothingLeft()
}

func TestSessionLifeFromCreationToRemoval(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(append([]string{"--env", "WHO=all", "--workdir", "/work", "--setup", "echo noise; echo set > up"}, baseSession...)...)
	h.cell(id, "kept=$(cat up); echo $WHO $PWD > a; sleep 600 &").expect(t, want{"session_id": id, "changes": fields{"a": "added"}, "state_lost": nil})
	h.cell(id, "false").expect(t, want{"status": "failed", "session_id": id, "changes": fields{}})
	h.run(fields{"session_id": id, "command": []string{"true"}, "limits": fields{"memory": "1g"}}).
		expect(t, want{"status": "invalid_job", "reason": "session_fixed", "session_id": id})
	h.cell(id, "echo $kept; cat a; kill -0 $!").expect(t, want{"stdout": "set\nall /work\n"})

	expectOutput(t, h.call("session", "rm", id), 0, "")
	h.checkNoSessionLeft()
	h.cell(id, "true").expect(t, want{"status": "invalid_job", "reason": "session_unknown", "session_id": id})
	expectOutput(t, h.call("session", "rm", id), 125, "", "no session")
}

func TestSessionLifeGoesOnAfterItsSupervisorDies(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(append([]string{"--env", "WHO=all", "--setup", "echo once >> setup"}, baseSession...)...)
	ends := h.show(id).ExpiresAt
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		h.cell(id, "kept=yes; echo step >> file; sleep 600 &").expect(t, want{"state_lost": nil})
		h.signalSupervisor(id, signal)
		eventually(t, "nothing of the session runs", func() bool { return len(h.processes()) == 0 })
		// Neither of these is a step that ran, so the next one still has to be told.
		h.must("session", "get", id, "file", "-")
		h.run(fields{"session_id": id, "command": []string{"true"}, "image": "python"}).expect(t, want{"status": "invalid_job"})
		h.cell(id, "echo $WHO $kept; cat setup").expect(t, want{"stdout": "all\nonce\n", "state_lost": true, "changes": fields{}})
	}
	h.result("session", "changes", "--json", id).expect(t, want{"changes": fields{"file": "added"}, "files.0.content": "step\nstep\n"})
	if info := h.show(id); !info.ExpiresAt.Equal(ends) || info.State != "running" {
		t.Errorf("got %+v, where the end was %v", info, ends)
	}
}

func TestSessionLifeEndsAtItsTime(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	busy, stopped := h.session(baseSession...), h.session(baseSession...)
	step := h.spawn("exec", "--events", "--session", busy, "--timeout", "none", "--", "sh", "-c", "echo begun; sleep 600")
	step.line()
	h.must("session", "extend", "--from-now", busy, "0.001") // It is over before the command can look at the session again.
	var last cliEvent
	check(t, json.Unmarshal([]byte(step.line()), &last))
	parseResult(t, string(last.Result), "").expect(t, want{"status": "cancelled", "reason": "session_expired", "stdout": "begun\n"})
	step.wait()
	eventually(t, "the session has removed itself", func() bool { return len(h.sessionFolders()) == 1 })

	// With no supervisor to do it, any later command removes a session whose time has come.
	h.killSupervisor(stopped)
	h.editRecord(stopped, func(record fields) { record["expires_at"] = time.Now() })
	h.must("exec", "true")
	h.checkNoSessionLeft()
	for _, id := range []string{busy, stopped} {
		h.cell(id, "true").expect(t, want{"status": "invalid_job", "reason": "session_expired", "session_id": id})
		h.result("session", "show", "--json", id).expect(t, want{"status": "invalid_job", "reason": "session_expired"})
	}
}

func (h *home) editRecord(id string, edit func(record fields)) {
	h.t.Helper()
	path := filepath.Join(h.Dir, "sessions", id, "session.json")
	var record fields
	check(h.t, json.Unmarshal([]byte(contentOf(path)), &record))
	edit(record)
	check(h.t, os.WriteFile(path, []byte(shown(record)), 0o600))
}

func TestAStepEndsWithItsClientOrItsSupervisor(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	h.cell(id, "kept=yes; sleep 600 &").expect(t, nil)
	endless := []string{"exec", "--session", id, "--timeout", "none", "--", "sh", "-c", "echo $$; exec sleep 600"}

	client := h.spawn(endless...)
	pid := strings.TrimSpace(client.line())
	check(t, client.cmd.Process.Kill())
	client.wait()
	h.cell(id, "echo $kept; kill -0 $! && ! test -e /proc/"+pid).expect(t, want{"stdout": "yes\n", "state_lost": nil})

	client = h.spawn(endless...)
	client.line()
	queued := h.spawn("exec", "--session", id, "--", "sh", "-c", "echo once >> count; cat count")
	check(t, syscall.Kill(h.show(id).PID, syscall.SIGKILL))
	expectOutput(t, client.wait(), 125, "", "supervisor died", "variables were lost")
	expectOutput(t, queued.wait(), 0, "once\n", "variables were lost")

	client = h.spawn(endless...)
	client.line()
	h.must("session", "rm", id)
	expectOutput(t, client.wait(), 130, "", "removed")
	h.checkNoSessionLeft()
}

func TestASessionThatIsNotMadeLeavesNothing(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	create := append([]string{"session", "create"}, baseSession...)
	expectOutput(t, h.call(slices.Concat(create, []string{"--setup", "echo why; exit 3"})...), 3, "", "why\n", "exit 3")
	h.checkNoSessionLeft()

	creator := h.spawn(slices.Concat(create, []string{"--setup", "exec sleep 600"})...)
	eventually(t, "the setup runs", func() bool {
		return slices.ContainsFunc(h.processes(), func(process string) bool {
			return strings.HasSuffix(process, " sleep 600 ") && !strings.Contains(process, "exec")
		})
	})
	expectOutput(t, h.call("session", "ls", "--json"), 0, "[]\n")
	check(t, creator.cmd.Process.Kill())
	creator.wait()
	eventually(t, "the supervisor has given up", func() bool { return len(h.sessionFolders()) == 0 })
}

func TestFiftySessionsTakeStepsAtOnce(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	ids := make([]string, 50)
	forEach := func(work func(i int)) {
		var workers sync.WaitGroup
		for i := range ids {
			workers.Go(func() { work(i) })
		}
		workers.Wait()
		h.sandboxes.all()
	}
	forEach(func(i int) { ids[i] = h.session(append([]string{"--env", fmt.Sprint("N=", i)}, baseSession...)...) })
	var listed []session.Info
	check(t, json.Unmarshal([]byte(h.must("session", "ls", "--json")), &listed))
	if len(listed) != len(ids) {
		t.Fatalf("%d sessions are listed", len(listed))
	}
	forEach(func(i int) {
		var steps sync.WaitGroup
		for step := range 3 {
			steps.Go(func() {
				name := fmt.Sprint(i, "-", step)
				h.cell(ids[i], fmt.Sprintf("count=$((count + 1)); echo $N-%d | tee $N-%[1]d", step)).
					expect(t, want{"stdout": name + "\n", "changes": fields{name: "added"}, "session_id": ids[i]})
			})
		}
		steps.Wait()
		h.cell(ids[i], "echo $count *").expect(t, want{"stdout": fmt.Sprintf("3 %d-0 %[1]d-1 %[1]d-2\n", i)})
	})
	forEach(func(i int) {
		if i%2 == 0 {
			h.must("session", "rm", ids[i])
		} else {
			h.must("session", "extend", "--from-now", ids[i], "0.1")
		}
	})
	eventually(t, "the others have expired", func() bool { return len(h.sessionFolders()) == 0 })
	h.checkNothingLeft()
}
