package integration

import (
	"strings"
	"testing"
)

// gate is a file of the host that lets a process in the sandbox wait for the test, and the test for it.
type gate struct {
	h     *home
	flags []string
}

func newGate(h *home) gate {
	dir := h.Work + "/gate"
	h.write("gate/.keep", "")
	h.host("chmod", "777", dir)
	return gate{h, []string{"--mount", dir + ":/gate:rw"}}
}

// behind returns shell code that runs a command in the background once the gate opens.
func (gate) behind(command string) string {
	return "(until rm /gate/open; do sleep 0.02; done; " + command + "; touch /gate/done) >/dev/null 2>&1 &"
}

// open waits until that command has run.
func (g gate) open() {
	g.h.write("gate/open", "")
	eventually(g.h.t, "the command has run", func() bool { return len(glob(g.h.Work+"/gate/done")) == 1 })
	g.h.host("rm", "-f", g.h.Work+"/gate/done")
}

func TestWhatHappensBetweenStepsIsInExactlyOneResult(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	g := newGate(h)
	id := h.session(append(g.flags, baseSession...)...)
	step := func(script string, more ...fields) result {
		return h.run(merged(fields{"session_id": id, "command": []string{"sh", "-c", script}}, more...))
	}
	quiet := want{"changes": fields{}, "denied": []any{}}
	for name, next := range map[string]func() result{
		"plain": func() result { return step("true") },
		"put": func() result {
			h.must("session", "put", id, h.write("put", "by the user"))
			return step("true")
		},
		"input": func() result { return step("true", withInputs(map[string]string{"input": "x"})) },
		"setup": func() result { return step("true", fields{"setup": []string{"touch set-up"}}) },
		"cell":  func() result { return h.cell(id, "true") },
		"changes": func() result {
			h.must("session", "changes", id)
			return step("true")
		},
		"collect": func() result { return step("true", collecting(fields{"exclude": []string{"*.o"}})) },
	} {
		step(g.behind("unshare -U true; echo >late-"+name)).expect(t, quiet)
		g.open()
		next().expect(t, want{"changes": fields{"late-" + name: "added"}, "denied": []fields{{"kind": "syscall", "name": "unshare", "count": 1}}})
		step("true").expect(t, quiet)
	}
}

func TestPutIsAnInputUnlessItIsAChange(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	h.write("project/edited", "old\n")
	h.write("project/same", "same\n")
	h.cell(id, "echo own >earlier").expect(t, nil)
	h.must("session", "put", id, "project", ".")
	h.must("session", "put", "--as-change", id, h.write("written", "new\n"))
	h.cell(id, "echo new >edited").expect(t, want{"changes": fields{"edited": "modified"}})
	for range 2 {
		h.result("session", "changes", id, "--json").expect(t, want{"changes": fields{"earlier": "added", "edited": "modified", "written": "added"}})
		if patch := h.must("session", "changes", id, "--patch", "-"); !strings.Contains(patch, "-old\n+new\n") || strings.Contains(patch, "same") {
			t.Errorf("the patch is\n%s", patch)
		}
		h.killSupervisor(id)
	}
}

func TestPutKeepsTheModeOfWhatItReplaces(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(append([]string{"--setup", "install -m 750 /dev/null piped; cp -p piped copied"}, baseSession...)...)
	expectOutput(t, h.callWith("echo piped", "session", "put", id, "-", "piped"), 0, "")
	h.must("session", "put", id, h.write("copied", "echo copied"))
	h.cell(id, "./piped; ./copied; stat -c %a piped copied").expect(t, want{"stdout": "piped\ncopied\n750\n750\n"})
}

// The setup outlasts the step's own timeout, and the reader outlasts both.
func TestASlowReaderGetsAllOfAStepsOutput(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	script := `"$0" exec -s $1 --timeout 4s --setup 'sleep 4.2' -- head -c 60000000 /dev/zero | (sleep 5.7; wc -c); echo ${PIPESTATUS[0]}`
	out := succeed(t, h.through([]string{"bash", "-c", script}, h.session(baseSession...)))
	// On a crowded host the step may time out, which loses nothing unannounced.
	if out != "60000000\n0\n" && !strings.HasSuffix(out, "\n124\n") {
		t.Errorf("the bytes and the exit code are %q", out)
	}
}
