package integration

import (
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPropertyChangesOfASession(t *testing.T) {
	t.Parallel()
	h, script := newHome(t, "python"), shuffleScript(t)
	rapid.Check(t, func(t *rapid.T) {
		inputs := drawInputs(t, h)
		operations, setup := shuffleSetup(t)
		id := h.session("--image", "python", "--user", "root", "--workdir", shuffledInputs, "--copy", inputs+":.", "--disk", "64m",
			"--env", "SCRIPT="+script, "--env", "OPERATIONS="+operations, "--setup", setup)
		defer h.must("session", "rm", id)
		var whole listings
		for range rapid.IntRange(2, 3).Draw(t, "steps") {
			step := shuffleJob(script, drawOperations(t, 3))
			step["session_id"] = id
			r := h.run(step)
			l := listingsOf(t, r)
			checkChanges(t, r.Files, l)
			if whole.After = l.After; whole.Before == nil {
				whole.Before = l.Before
			}
		}
		out := h.call("session", "changes", id, "--json", "--collect", "/", "--no-store", "--patch", inputs+".patch")
		r := parseResult(h.t, out.stdout, out.stderr)
		checkChanges(t, r.Files, whole)
		checkPatch(t, h, r, inputs, whole.After)
	})
}

// A write through a mapping that is already dirty moves no time stamp by itself.
func TestStepsSeeWritesThroughAnOpenMapping(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	id := h.session("--image", "python")
	cell := func(code string) result {
		return h.run(fields{"session_id": id, "language": "python", "code": code + "\nimport time; time.sleep(0.05)"})
	}
	cell("import mmap\nwith open('m', 'w+b') as f: f.truncate(1); m = mmap.mmap(f.fileno(), 1)\nm[:] = b'a'").
		expect(t, want{"files.0.content": "a"})
	for _, content := range []string{"b", "c"} {
		cell("pass").expect(t, want{"changes": fields{}})
		cell("m[:] = b'"+content+"'").expect(t, want{"changes": fields{"m": "modified"}, "files.0.content": content})
	}
}

func TestAStepsPatchStartsFromThatStep(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session("--image", "base", "--setup", "echo setup > a")
	h.must("exec", "--session", id, "--", "sh", "-c", "echo first > a")
	h.must("session", "put", "--as-change", id, h.write("put", "between steps"))
	h.must("exec", "--session", id, "--patch", "step.patch", "--", "sh", "-c", "echo second > a")
	h.must("session", "changes", id, "--patch", "all.patch", "--out", "out")
	if step := mustRead(t, h.Work+"/step.patch"); !strings.HasSuffix(step, "-first\n+second\n") {
		t.Errorf("the step's patch is\n%s", step)
	}
	if all := mustRead(t, h.Work+"/all.patch"); !strings.Contains(all, "-setup\n+second\n") || !strings.Contains(all, "+between steps") {
		t.Errorf("the session's patch is\n%s", all)
	}
	wantContent(t, h.Work+"/out/a", "second\n")
}

func mustRead(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}
