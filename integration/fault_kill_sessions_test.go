package integration

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// killedSessions are the verbs of a session's life, steps and files.
var killedSessions = map[string]killedVerb{
	"session create": {prepare: func(k *killer) func() {
		return func() {
			ids, _ := k.interrupt(append([]string{"session", "create", "--setup", "echo set >up"}, baseSession...)...)
			for _, id := range ids {
				expectOutput(k.t, k.call("exec", "--session", id, "cat", "up"), 0, "set\n")
			}
			k.removeSessions()
			k.expectRecovery()
		}
	}},
	"session rm": {ofSession: true, costly: true, prepare: func(k *killer) func() {
		return func() {
			k.step(k.id, "echo kept >file; setsid sleep 600 &").expect(k.t, nil)
			k.must("session", "checkpoint", k.id)
			_, done := k.interrupt("session", "rm", k.id)
			if r := k.step(k.id, "cat file"); r.Success {
				k.expectOldOrNew(done, r.Stdout, "kept\n", "")
			} else if r.Reason != "session_unknown" && r.Reason != "session_removed" {
				k.t.Errorf("the next step gave %s", r)
			}
			k.removeSessions()
			k.expectRecovery()
			k.checkNoSessionLeft()
			k.id = k.session(baseSession...)
		}
	}},
	"exec --session": stepping("exec", "--json", "--", "sh", "-c"),
	"run --session":  stepping("run", "--json", "--lang", "bash", "-c"),
	"session extend": {ofSession: true, prepare: func(k *killer) func() {
		return func() {
			old := k.show(k.id).ExpiresAt
			_, done := k.interrupt("session", "extend", k.id, "1m")
			k.step(k.id, "true").expect(k.t, nil)
			k.expectOldOrNew(done, k.show(k.id).ExpiresAt.Sub(old).String(), "0s", time.Minute.String())
		}
	}},
	"session secret": {ofSession: true, prepare: func(k *killer) func() {
		k.Env = append(k.Env, "KEY="+secretValue)
		return func() {
			_, done := k.interrupt("session", "secret", k.id, "KEY@a.example")
			if r := k.step(k.id, "echo $KEY"); !r.Success || done && !strings.HasPrefix(r.Stdout, "hutch-secret-KEY-") {
				k.t.Errorf("done is %v, and the next step gave %s", done, r)
			}
			if record := mustRead(k.t, k.Dir+"/sessions/"+k.id+"/session.json"); strings.Contains(record, secretValue) {
				k.t.Errorf("the record has the value: %s", record)
			}
		}
	}},
	"session put": {ofSession: true, prepare: func(k *killer) func() {
		const size = 4 << 20
		k.write("large", strings.Repeat("x", size))
		const look = "find . /.hutch* -type f ! -name '.bash*' ! -name .profile -printf '%p %s\\n' 2>/dev/null; rm -f large; "
		old := ""
		return func() {
			_, done := k.interrupt("session", "put", k.id, "large")
			// Every other trial replaces a file.
			next := []string{"", "./large 4\n"}[k.trial%2]
			k.expectOldOrNew(done, k.step(k.id, look+[]string{"", "echo old >large"}[k.trial%2]).Stdout, old, fmt.Sprintln("./large", size))
			old = next
		}
	}},
	"session get":         copyingOut("get", "numbers", "out/numbers"),
	"session changes":     copyingOut("changes", "--out", "out"),
	"session files mkdir": changingFiles("rm -rf new", "", "new\n", "mkdir", "new"),
	"session files mv":    changingFiles("rm -f new; touch old", "old\n", "new\n", "mv", "old", "new"),
	"session files rm":    changingFiles("touch old", "old\n", "", "rm", "old"),
	"session checkpoint": {ofSession: true, prepare: func(k *killer) func() {
		return func() {
			k.stamp(k.id, k.trial)
			_, done := k.interrupt("session", "checkpoint", k.id, "new")
			k.expectStamp(k.id, k.trial)
			if kept := k.dropCheckpoint("new"); done && !kept {
				k.t.Error("the checkpoint is lost")
			}
		}
	}},
	"session checkpoints --rm": {ofSession: true, costly: true, prepare: func(k *killer) func() {
		return func() {
			k.stamp(k.id, k.trial)
			k.must("session", "checkpoint", k.id, "old")
			_, done := k.interrupt("session", "checkpoints", k.id, "--rm", "old")
			k.expectStamp(k.id, k.trial)
			if kept := k.dropCheckpoint("old"); done && kept {
				k.t.Error("the checkpoint is back")
			}
		}
	}},
	"session rollback": {ofSession: true, prepare: func(k *killer) func() {
		k.stamp(k.id, 1)
		k.must("session", "checkpoint", k.id)
		return func() {
			k.stamp(k.id, 2)
			if _, done := k.interrupt("session", "rollback", k.id); done {
				k.expectStamp(k.id, 1)
			} else {
				k.expectStamp(k.id, 1, 2)
			}
			k.expectTidy(k.id, 1)
		}
	}},
	"session fork": {ofSession: true, costly: true, prepare: func(k *killer) func() {
		return func() {
			k.stamp(k.id, k.trial)
			ids, _ := k.interrupt("session", "fork", "--count", "2", k.id)
			for _, each := range append(ids, k.id) {
				k.expectStamp(each, k.trial)
			}
			// A fork whose id was not printed is whole, or goes by itself.
			eventually(k.t, "only the parent is left", func() bool {
				for listed := range strings.FieldsSeq(k.must("session", "ls")) {
					if len(listed) == len(k.id) && listed != k.id && strings.Trim(listed, "0123456789abcdef") == "" {
						k.expectStamp(listed, k.trial)
						k.must("session", "rm", listed)
					}
				}
				return len(k.sessionFolders()) == 1
			})
			k.expectTidy(k.id, k.trial)
		}
	}},
	"session commit": {ofSession: true, ownStore: true, prepare: func(k *killer) func() {
		k.must("session", "put", k.id, "account", "/tmp/program")
		return func() {
			name := fmt.Sprint("made", k.trial)
			_, done := k.interrupt("session", "commit", k.id, name)
			k.must("exec", "--session", k.id, "/tmp/program")
			if r := k.result("exec", "--json", "--no-store", "--image", name, "/tmp/program"); done || r.Reason != "image_missing" {
				r.expect(k.t, want{"stdout has": "/home/user"})
				k.must("image", "rm", name)
			}
			k.must("image", "prune")
			k.expectTidyStore()
		}
	}},
}

// stepping interrupts steps that each write a file. Those of every step that was acknowledged stay whole.
func stepping(args ...string) killedVerb {
	return killedVerb{ofSession: true, prepare: func(k *killer) func() {
		acknowledged := ""
		return func() {
			step := append(withFlags([]string{"--session", k.id}, args...), fmt.Sprintf("sleep 0.01; seq %d >%[1]d", k.trial))
			if results, _ := k.interrupt(step...); len(results) > 0 && parseResult(k.t, results[0], "").Success {
				acknowledged += fmt.Sprint(" ", k.trial)
			}
			k.cell(k.id, "for n in"+acknowledged+"; do [[ $(<$n) == $(seq $n) ]] || echo lost $n; done").
				expect(k.t, want{"stdout": "", "stderr": "", "changes": fields{}})
		}
	}}
}

// copyingOut interrupts a verb that writes the session's file "numbers" to the host's folder "out".
func copyingOut(verb string, args ...string) killedVerb {
	return killedVerb{ofSession: true, prepare: func(k *killer) func() {
		numbers := k.step(k.id, "seq 100000 | tee numbers").Stdout
		k.host("mkdir", "out")
		return func() {
			_, done := k.interrupt(append([]string{"session", verb, k.id}, args...)...)
			k.step(k.id, "true").expect(k.t, nil)
			k.expectWholeOrAbsent(done, "out/numbers", numbers)
		}
	}}
}

// changingFiles interrupts a verb of "session files", which takes the listing from old to changed. The script reset takes it back.
func changingFiles(reset, old, changed, verb string, args ...string) killedVerb {
	return killedVerb{ofSession: true, prepare: func(k *killer) func() {
		k.step(k.id, reset).expect(k.t, nil)
		return func() {
			_, done := k.interrupt(append([]string{"session", "files", verb, k.id}, args...)...)
			r := k.step(k.id, "ls; "+reset)
			r.expect(k.t, nil)
			k.expectOldOrNew(done, r.Stdout, old, changed)
		}
	}}
}

// dropCheckpoint reports whether the checkpoint was there, in which case it must hold this trial's stamp.
func (k *killer) dropCheckpoint(name string) (kept bool) {
	k.t.Helper()
	if kept = len(k.checkpoints(k.id)) > 0; kept {
		fork := k.fork(k.id, "--from", name)[0]
		k.expectStamp(fork, k.trial)
		k.must("session", "rm", fork)
		k.must("session", "checkpoints", k.id, "--rm", name)
	}
	k.expectTidy(k.id, 0)
	return kept
}

// stamp has every one of many files hold a number, and expectStamp finds all with the same one of these.
func (h *home) stamp(id string, number int) {
	h.t.Helper()
	h.step(id, fmt.Sprintf("rm -rf d; mkdir d; for n in $(seq 100); do echo %d >d/$n; done; ln d/1 d/101", number)).expect(h.t, nil)
}

func (h *home) expectStamp(id string, numbers ...int) {
	h.t.Helper()
	r := h.step(id, "cat d/* | uniq -c | xargs; stat -c %h d/1")
	if !slices.ContainsFunc(numbers, func(number int) bool { return r.Stdout == fmt.Sprintf("101 %d\n2\n", number) }) {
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
