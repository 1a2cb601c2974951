package integration

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

// killedProcesses are the verbs of a session's processes, terminals and ports.
var killedProcesses = map[string]killedVerb{
	"exec --detach": {ofSession: true, prepare: func(k *killer) func() {
		return func() {
			ids, _ := k.interrupt("exec", "--session", k.id, "--detach", "--keep-stdin", "cat")
			k.endProcesses(ids...)
		}
	}},
	"session shell": {ofSession: true, prepare: func(k *killer) func() {
		return func() {
			k.interruptWith("exit\n", "session", "shell", k.id)
			k.endProcesses()
		}
	}},
	"session send":   onProcess("cat", "--keep-stdin", "send", "--close"),
	"session signal": onProcess("cat", "--keep-stdin", "signal"),
	"session resize": onProcess("cat", "--tty", "resize", "30", "100"),
	"session attach": onProcess("read line; echo $line", "--keep-stdin", "attach"),
	"session wait":   onProcess("sleep 0.02", "--keep-stdin", "wait"),
	"session pause":  {ofSession: true, prepare: func(k *killer) func() { return func() { k.interruptPause("pause", "running", "paused") } }},
	"session resume": {ofSession: true, prepare: func(k *killer) func() { return func() { k.interruptPause("resume", "paused", "running") } }},
	"session forward": {ofSession: true, prepare: func(k *killer) func() {
		return func() {
			supervisor, relay := k.supervisor(), k.spawn("session", "forward", k.id, "80")
			k.during(cmp.Or(supervisor, relay.cmd.Process), func() error {
				address, err := relay.stdout.ReadString('\n')
				if err != nil {
					return err
				}
				// Nothing listens inside, so the relay hangs up once it has asked the supervisor.
				if conn, err := net.Dial("tcp", strings.TrimSpace(address)); err == nil {
					_, _ = io.ReadAll(conn)
					return conn.Close()
				}
				return nil
			})
			_ = relay.cmd.Process.Kill()
			relay.wait()
			k.endProcesses()
		}
	}},
	"the listings of a session": {ofSession: true, prepare: func(k *killer) func() {
		listings := [][]string{{"files", "ls", k.id}, {"ls"}, {"show", k.id}, {"ps", k.id}, {"logs", k.id}, {"checkpoints", k.id}, {"files", "stat", k.id, "."}}
		return func() {
			k.interrupt(append([]string{"session"}, listings[k.trial%len(listings)]...)...)
			k.endProcesses()
		}
	}},
}

// onProcess interrupts a verb that is given a new process, and a line on its stdin.
func onProcess(script, flag, verb string, args ...string) killedVerb {
	return killedVerb{ofSession: true, prepare: func(k *killer) func() {
		return func() {
			process := k.start(k.id, script, flag)
			k.interruptWith("line\n", append([]string{"session", verb, k.id, process}, args...)...)
			k.endProcesses(process)
		}
	}}
}

func (k *killer) interruptPause(verb, old, changed string) {
	k.t.Helper()
	process := k.start(k.id, "cat", "--keep-stdin")
	if old == "paused" {
		k.must("session", "pause", k.id)
	}
	if _, done := k.interrupt("session", verb, k.id); !k.atSupervisor {
		k.expectOldOrNew(done, k.show(k.id).State, old, changed)
	}
	// The request of a client that was killed may still be on its way.
	eventually(k.t, "the session takes steps", func() bool { k.must("session", "resume", k.id); return k.step(k.id, "true").Reason != "session_paused" })
	k.endProcesses(process)
}

// endProcesses checks that these processes are listed, and that nothing runs in the session but what is listed.
func (k *killer) endProcesses(ids ...string) {
	k.t.Helper()
	var r result
	// A process whose client was killed may still be starting.
	eventually(k.t, "nothing runs in the session", func() bool {
		listed := k.ps(k.id)
		for _, id := range ids {
			if !slices.ContainsFunc(listed, func(p job.Process) bool { return p.ID == id }) {
				k.t.Fatalf("%s is not among %+v", id, listed)
			}
		}
		for _, p := range listed {
			if p.Running && !strings.Contains(fmt.Sprint(p.Command), "bash") { // A shell ends with its client.
				k.call("session", "signal", k.id, p.ID, "KILL")
			}
		}
		r = k.step(k.id, "ps -eo comm= | grep -cxE 'cat|bash|sleep'; true")
		return r.Stdout == "0\n" || !r.Success
	})
	r.expect(k.t, nil)
}
