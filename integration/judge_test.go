package integration

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

const addingScript = "read -r a b; echo $((a + b))"

func TestJudgingAFolder(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("add.sh", addingScript)
	for name, content := range map[string]string{
		"10.in": "5 5\n", "10.out": "11\n", "2.in": "\ufeff1 1\r\n", "2.ans": "\ufeff2\r\n", "2.out": "stale", "._2.in": "", "notes.txt": "",
		"wide/1.IN": "\xff\xfe1\x00 \x002\x00\r\x00\n\x00", "wide/1.Ans": "\xff\xfe3\x00\r\x00\n\x00", "x\x1b[2J.in": "0 0", "x\x1b[2J.ans": "0",
	} {
		h.write("tests/"+name, content)
	}
	check(t, os.Symlink(".", h.Work+"/tests/again"))
	const cost = ` +\d+ ms +[\d.]+ \w+`
	lines := regexp.MustCompile(`^2 +passed` + cost + `\n10 +wrong answer` + cost + `  line 1, column 1: expected "11", got "10".*\n` +
		`wide/1 +passed` + cost + `\nx\\x1b\[2J +passed` + cost + "\n3 of 4 cases passed\n$")
	for _, args := range [][]string{{"run", "add.sh", "--cases", "tests/"}, {"run", "--cases=tests", "add.sh"}, {"exec", "--cases", "tests", "--", "bash", "-c", addingScript}} {
		if out := h.call(args...); out.code != 1 || out.stderr != "" || !lines.MatchString(out.stdout) {
			t.Errorf("%q gave %+v", args, out)
		}
	}
	h.write("tests/10.out", "10")
	h.must("run", "add.sh", "--cases", "tests")
	if events := h.must("run", "add.sh", "--events", "--cases", "tests"); strings.Count(events, `{"event":"case"`) != 4 {
		t.Errorf("the events are %s", events)
	}
	parseResult(t, h.must("run", "add.sh", "--json", "--compare", "exact", "--stop-on-failure", "--cases", "tests"), "").
		expect(t, want{"status": "failed", "cases.0.passed": false, "cases.0.name": "2", "cases.1": nil})

	h.write("lone/7.in", "")
	h.write("orphan/8.ans", "")
	h.write("none/a.out", "")
	for dir, named := range map[string]string{"lone": `"lone/7.in" has no answer`, "orphan": `"orphan/8.ans" has no input`, "none": `"none" has no cases`, "gone": `"gone"`, "": "empty"} {
		if out := h.call("run", "add.sh", "--cases", dir); out.code != 125 || !strings.Contains(out.stderr, named) {
			t.Errorf("%q gave %+v", dir, out)
		}
	}
}

func TestJudgingPrintsEachCaseAsItEnds(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	for name, content := range map[string]string{"1.in": "0", "1.ans": "", "2.in": "1000", "2.ans": ""} {
		h.write("tests/"+name, content)
	}
	running := h.spawn("exec", "--cases", "tests", "--timeout", "none", "--", "xargs", "sleep")
	if line := running.line(); !strings.Contains(line, "passed") {
		t.Errorf("the first line is %q", line)
	}
	check(t, running.cmd.Process.Signal(os.Interrupt))
	if out := running.wait(); out.code != 130 {
		t.Errorf("got %+v", out)
	}
}

func TestJudgingFlags(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python", "c")
	h.write("tests/1.in", "3\n")
	h.write("judge/verdicts.h", "#define ACCEPTED 42\r\n")
	h.write("judge/check.c", "#include <unistd.h>\r\n#include \"verdicts.h\"\r\nint main(int n, char **v) { return ACCEPTED + WORDS - n + access(\"notes\", R_OK); }")
	h.write("args.py", "import sys; print(*sys.argv[1:])")
	h.write("tests.py", "assert sys.argv[1:] == ['--own']")
	h.must("run", "args.py", "--cases", "tests", "--checker", "judge/check.c", "--convention", "kattis",
		"--judge-compile-arg=-DWORDS=5", "--judge-arg", "more", "--judge-copy", "tests.py:notes")
	h.must("run", "args.py", "--test", "tests.py", "--", "--own")
	h.write("talk.py", "assert input() == 'hello'")
	h.must("run", "args.py", "--interactor", "talk.py", "--cases", "tests", "hello")
	for printed, args := range map[string][]string{"--test data.csv\n": {"args.py", "--test", "data.csv"}, "--cases x\n": {"--", "args.py", "--cases", "x"}} {
		expectOutput(t, h.call(append([]string{"run"}, args...)...), 0, printed)
	}
	h.write("empty.py", "")
	for named, args := range map[string][]string{
		"test_code": {"--test", "empty.py"}, "--checker or": {"--test", "tests.py", "--judge-memory", "1g"}, "--nonsense": {"--cases", "tests", "--nonsense"},
		"tolerance": {"--test", "tests.py", "--tolerance", "-1"},
	} {
		if out := h.call(append([]string{"run", "args.py"}, args...)...); out.code != 125 || !strings.Contains(out.stderr, named) {
			t.Errorf("%q gave %+v", args, out)
		}
	}
	h.run(fields{"language": "python", "code": "print('hello')", "cases": []fields{{}}}, "--interactor", "talk.py", "--total-timeout", "1m").expect(t, want{"cases.0.passed": true})
}

func TestJudgingLargeFiles(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"base"}, func(t *testing.T, h *home, run runner) {
		const lines = 1 << 20
		large := fields{"stdin_source": h.write("in", strings.Repeat("large\r\n", lines)), "expected_source": h.write("answer", strings.Repeat("large\n", lines)+"end")}
		const script = `stat -Lc %s /dev/stdin >&2; readlink /proc/self/fd/0 >&2; chmod u+w /dev/stdin 2>/dev/null || cat`
		run(bash(script, fields{"user": "root", "limits": fields{"output": "1k"}, "cases": []fields{large}}), "--allow-path", h.Work).
			expect(t, want{"status": "failed", "difference.line": lines + 1, "difference.expected": "end", "cases.0.stderr": fmt.Sprint(6*lines, "\n/input\n")})
	})
}

func TestPolicyBoundsJudging(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	inside, outside := h.write("allowed/answer", ""), h.write("secret", "")
	check(t, os.Symlink(outside, h.Work+"/allowed/link"))
	policy := h.write("policy.json", fmt.Sprintf(`{"limits": {"timeout": 100, "memory": "256m"}, "images": ["base"], "paths": [%q]}`, h.Work+"/allowed"))
	one := []fields{{}}
	for _, more := range []fields{
		{"cases": []fields{{"stdin_source": outside}}},
		{"cases": []fields{{"expected_source": h.Work + "/allowed/link"}}},
		{"cases": []fields{{"timeout": 101}}},
		{"cases": one, "checker": bash(":", fields{"files": []fields{{"source": outside}}})},
		{"cases": one, "checker": bash(":", fields{"limits": fields{"memory": "1g"}})},
		{"cases": one, "interactor": bash(":", fields{"limits": fields{"timeout": "none"}})},
		{"cases": one, "interactor": fields{"language": "python", "code": "pass"}},
	} {
		h.run(bash(":", more), "--policy", policy).expect(t, want{"status": "invalid_job", "reason": "policy"})
	}
	allowed := bash(":", fields{"cases": []fields{{"expected_source": inside}}, "checker": bash("cat answer", fields{"files": []fields{{"source": inside}}})})
	h.run(allowed, "--policy", policy).expect(t, want{"cases.0.passed": true})
	h.batchRunner()(allowed).expect(t, want{"status": "invalid_job", "reason": "path_not_allowed"})
	h.run(bash("sleep 100", fields{"cases": one}), "--policy", h.write("total.json", `{"limits": {"total_timeout": 0.1}}`)).expect(t, want{"status": "timeout", "reason": "total_time"})

	for _, source := range []string{h.Work + "/gone", h.Work, "/dev/zero"} {
		h.run(bash(":", fields{"cases": []fields{{}, {"stdin_source": source}}})).expect(t, want{"status": "invalid_job", "reason": "bad_input", "message has": "cases[1]", "cases": []any{}})
	}
	h.run(bash(":", fields{"cases": []fields{{"expected_source": ""}}})).expect(t, want{"status": "invalid_job", "reason": "bad_field"})
}

func TestIsolationOfASolutionFromItsJudges(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"base"}, func(t *testing.T, _ *home, run runner) {
		// It prints its user namespace, and whatever of theirs it finds.
		const search = `read -r; readlink /proc/self/ns/user; grep -rls 'hid[d]en' /home /tmp /output /case /.hutch /dev/shm /proc/[0-9]*/cmdline; echo end`
		talk := bash(`echo; read -r theirs; read -r found; echo "$found" >&2; [ "$found" = end ] && [ "$theirs" != "$(readlink /proc/self/ns/user)" ]`,
			fields{"args": []string{"hidden"}, "files": []fields{{"path": "/tmp/notes", "content": "hidden"}}})
		secret := fields{"stdin": "hidden", "expected_stdout": "hidden"}
		run(bash(search, fields{"user": "root", "interactor": talk, "checker": bash(": hidden"), "cases": []fields{secret, secret}})).expect(t, want{"cases.1.checker_message": "end"})
	})
}

func TestBatchCompilesASharedCheckerOnce(t *testing.T) {
	t.Parallel()
	h := newHome(t, "c")
	// The linker marks each build anew. The checker tells its own hash, and then spoils what it can.
	const code = `#include <stdlib.h>
		#include "verdict.h"
		int main(void) { system("md5sum </.hutch/main; rm /.hutch/main"); return VERDICT; }`
	header := h.write("verdict.h", "#define VERDICT 0")
	j := bash(":", fields{"cases": []fields{{}, {}}, "checker": fields{
		"language": "c", "code": code, "compile_args": []string{"-Wl,--build-id=uuid"}, "files": []fields{{"source": header}},
	}})
	b, builds := h.startBatch("--parallel", "3", "--allow-path", h.Work), map[any]bool{}
	for range 4 {
		b.send(j)
	}
	for range 4 {
		r := b.receive()
		r.expect(t, want{"cases.1.checker_message has": " -"})
		builds[r.at("cases.0.checker_message")], builds[r.at("cases.1.checker_message")] = true, true
	}
	if len(builds) != 1 {
		t.Errorf("the builds are %v", builds)
	}
	h.write("verdict.h", "#define VERDICT 1")
	b.run(j).expect(t, want{"status": "failed", "reason": "wrong_answer"})
}

func TestBatchOfDialoguesNeedsOneWorker(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	b := h.startBatch("--parallel", "1")
	python := func(code string) fields { return fields{"language": "python", "code": code} }
	b.send(merged(python("import os; os.system('sleep 1001')"), fields{"limits": fields{"timeout": "none"}, "cases": []fields{{}}, "interactor": python("input()")}))
	b.send(merged(python("print(input())"), fields{"cases": []fields{{}}, "interactor": python("assert input('a\\n') == 'a'"), "checker": python("pass")}))
	b.send(merged(python("a = 1"), fields{"test_code": "assert a"}))
	eventually(t, "both sides run", func() bool { return h.isRunning("sleep 1001") })
	b.send(fields{"cancel": 0})
	b.receive().expect(t, want{"status": "cancelled"})
	b.receive().expect(t, want{"cases.0.passed": true})
	b.receive().expect(t, want{"isolation.forked": true})
}
