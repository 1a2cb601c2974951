package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// expectOutput fails the test unless a command printed exactly stdout, said the words on stderr and gave the code.
func expectOutput(t *testing.T, out output, code int, stdout string, words ...string) {
	t.Helper()
	if err := out.mismatch(code, stdout, words...); err != nil {
		t.Error(err)
	}
}

func (out output) mismatch(code int, stdout string, words ...string) error {
	fits := out.code == code && out.stdout == stdout && (len(words) > 0 || out.stderr == "")
	for _, word := range words {
		fits = fits && strings.Contains(out.stderr, word)
	}
	if fits {
		return nil
	}
	return fmt.Errorf("want code %d, stdout %.300q and stderr with %q\ngot code %d, stdout %.300q and stderr %.1000q", code, stdout, words, out.code, out.stdout, out.stderr)
}

// result runs a command that prints a Result.
func (h *home) result(args ...string) result {
	h.t.Helper()
	out := h.call(args...)
	return parseResult(h.t, out.stdout, out.stderr)
}

func TestPlainFormIsTheProgramItself(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base", "python")
	h.write("args.py", "import sys; print(sys.argv[1:], input()); sys.exit(3)")
	h.write("script", "#!/bin/bash\necho ${0##*/} $1")
	h.write("windows.py", "\ufeffprint('é')\r\n")
	h.write("latin.py", "# coding: latin-1\nprint('\xe9')\n")
	h.write("empty.py", "")
	expectOutput(t, h.callWith("typed\n", "run", "args.py", "--json", "a b"), 3, "['--json', 'a b'] typed\n")
	expectOutput(t, h.call("run", "script", "one"), 0, "script one\n")
	expectOutput(t, h.call("run", "windows.py"), 0, "é\n")
	expectOutput(t, h.call("run", "latin.py"), 0, "é\n")
	expectOutput(t, h.call("run", "empty.py"), 0, "")
	expectOutput(t, h.callWith("echo $1", "run", "--lang", "bash", "-", "piped"), 0, "piped\n")
	expectOutput(t, h.call("run", "--lang", "BASH", "-c", "echo out; echo err >&2"), 0, "out\n", "err\n")
	expectOutput(t, h.call("exec", "--merge-stderr", "sh", "-c", "echo 1; echo 2 >&2; echo 3"), 0, "1\n2\n3\n")
	expectOutput(t, h.callWith("\x00\xff", "exec", "--", "cat"), 0, "\x00\xff")
	expectOutput(t, h.call("exec", "--max-output", "4b", "--", "echo", "never cut"), 0, "never cut\n")
}

func TestPlainFormExplainsOnStderr(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base", "python")
	givenTime(t, func(limit time.Duration) error {
		return h.call("exec", "--timeout", limit.String(), "--", "sh", "-c", "printf half >&2; sleep 600").mismatch(124, "", "half\nhutch: ", "--timeout")
	})
	expectOutput(t, h.call("exec", "--", "sh", "-c", "kill -SEGV $$"), 139, "", "SIGSEGV")
	expectOutput(t, h.call("exec", "--", "no-such-command"), 127, "", "no-such-command", "--image")
	expectOutput(t, h.call("exec", "--", "/etc/passwd"), 126, "", "/etc/passwd")
	expectOutput(t, h.call("exec", "--setup", "echo why; exit 4", "--", "true"), 4, "", "why\n", "exit 4")
	expectOutput(t, h.call("exec", "--", "touch", "new\x1b[2J"), 0, "", "1 file changed", `new\x1b[2J`)
	expectOutput(t, h.call("exec", "--quiet", "--", "touch", "new"), 0, "")
	expectOutput(t, h.call("exec", "--", "unshare", "--user", "true"), 1, "", "denied system calls: unshare (1)", "--no-sandbox")
	expectOutput(t, h.call("run", "--allow-import", "json", "--lang", "python", "-c", "import csv"), 1, "", "--allow-import csv")
}

func TestFlagsReachTheJob(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("data/a.txt", "A")
	h.write("b:c.txt", "B")
	cmd := h.command("exec", "--json", "--env", "GIVEN=a=b", "--env", "NAMED", "--workdir", "/work", "--user", "root",
		"--copy", "data", "--copy", "b:c.txt", "--copy", "data/a.txt:/opt/", "--mount", "data:/mnt", "--setup", "printf S > s", "--out", "out", "--no-store",
		"--", "sh", "-c", `echo $GIVEN $NAMED $OTHER $PWD $(id -u) $(cat data/a.txt b:c.txt /opt/a.txt /mnt/a.txt s); echo made > new`)
	cmd.Env = append(cmd.Env, "NAMED=named", "OTHER=leaked")
	parseResult(t, succeed(t, cmd), "").expect(t, want{"stdout": "a=b named /work 0 ABAAS\n", "changes": fields{"new": "added"}, "files.0.workspace_ref": nil})
	if got := contentOf(filepath.Join(h.Work, "out", "new")); got != "made\n" {
		t.Errorf("--out wrote %q", got)
	}
}

func TestJSONFormExitsWithZeroForWhatTheProgramDid(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	out := h.callWith("in", "exec", "--json", "--", "sh", "-c", "cat; echo err >&2; exit 7")
	parseResult(t, out.stdout, out.stderr).expect(t, want{"status": "failed", "exit_code": 7, "stdout": "in", "stderr": "err\n", "version": 1})
	if out.code != 0 || out.stderr != "" || strings.Count(out.stdout, "\n") != 1 {
		t.Errorf("got %+v", out)
	}
}

func TestFlagsGoOverAJobFile(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("b", "B")
	h.write("job.json", "\ufeff"+`{"id": 12345678901234567890, "command": ["sh", "-c", "echo $X $Y $(cat a b -)"],
		"env": {"X": "file", "Y": "file"}, "files": [{"path": "a", "content": "A"}]}`)
	out := h.callWith("not for the job", "run", "--job", "job.json", "--env", "Y=flag", "--copy", "b")
	parseResult(t, out.stdout, out.stderr).expect(t, want{"stdout": "file flag AB\n"})
	if !strings.Contains(out.stdout, `"id":12345678901234567890,`) {
		t.Errorf("the id has changed in %s", out.stdout)
	}
}

type cliEvent struct {
	Event, Data string
	DataBase64  []byte `json:"data_base64"`
	Result      json.RawMessage
}

func TestEventsComeWhileTheProgramRuns(t *testing.T) {
	t.Parallel()
	eachPlace(t, func(t *testing.T, h *home, place []string) {
		// The first byte of é comes with "a", and the second only after the test has seen that.
		p := h.spawn(withFlags(place, "exec", "--events", "--", "bash", "-c", `printf 'a\303'; read; printf '\251'; read; printf '\377' >&2; read; exit 5`)...)
		for _, wanted := range []cliEvent{{Event: "stdout", Data: "a"}, {Event: "stdout", Data: "é"}, {Event: "stderr", Data: "\ufffd", DataBase64: []byte{0xff}}} {
			var got cliEvent
			check(t, json.Unmarshal([]byte(p.line()), &got))
			if shown(got) != shown(wanted) {
				t.Fatalf("want %s, got %s", shown(wanted), shown(got))
			}
			_, err := p.stdin.WriteString("\n")
			check(t, err)
		}
		out := p.wait()
		var last cliEvent
		check(t, json.Unmarshal([]byte(out.stdout), &last))
		parseResult(t, string(last.Result), out.stderr).expect(t, want{"status": "failed", "exit_code": 5, "stdout": "aé"})
		if last.Event != "result" || out.code != 0 {
			t.Errorf("got %+v", out)
		}
	})
}

func TestBadInputGetsOneLineWithTheRemedy(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("notes.xyz", "hello")
	h.write("program", "\x7fELF")
	h.write("bad.json", `{"id": "a", "limits": {"memroy": "1g"}}`)
	for line, c := range map[string]struct{ reason, words string }{
		"run":                                {"bad_usage", "name a FILE"},
		"exec":                               {"bad_usage", "name a command"},
		"run missing.py":                     {"file_missing", "missing.py"},
		"run .":                              {"file_missing", "is a directory"},
		"run program":                        {"bad_usage", "hutch exec --copy"},
		"run notes.xyz":                      {"unknown_language", "--lang"},
		"run -c 1":                           {"unknown_language", "--lang"},
		"run --lang pyhton -c 1":             {"unknown_language", "python"},
		"exec --image nowhere true":          {"image_missing", "hutch image"},
		"exec --memroy 1g true":              {"bad_usage", "the nearest is --memory"},
		"exec --memory 512 true":             {"bad_usage", "512m"},
		"exec --memory -1g true":             {"bad_usage", "negative"},
		"exec --memory 1m true":              {"limit_too_small", "8m"},
		"exec -t 10min true":                 {"bad_usage", "--timeout"},
		"exec --timeout 0 true":              {"bad_usage", "none"},
		"exec --pids 0 true":                 {"bad_usage", "above 0"},
		"exec --cpus NaN true":               {"bad_usage", "above 0"},
		"exec --user admin true":             {"bad_field", `"root"`},
		"exec --env UNSET true":              {"bad_usage", "UNSET=VALUE"},
		"exec --copy missing true":           {"file_missing", "missing"},
		"exec --mount . true":                {"bad_usage", "HOST:PATH"},
		"exec --mount .:/proc true":          {"bad_mount", "/proc"},
		"exec --seccomp stirct true":         {"bad_profile", "strict"},
		"exec --allow-missing memroy true":   {"bad_usage", `"memory"`},
		"exec --session= true":               {"bad_usage", "session create"},
		"exec --session ../images true":      {"session_unknown", "session ls"},
		"exec --policy missing.json true":    {"bad_policy", "--policy"},
		"exec --audit-log no/such/file true": {"audit_log", "--audit-log"},
		"session create --ttl soon":          {"bad_usage", "1m30s"},
		"session create --image nowhere":     {"image_missing", "hutch image"},
	} {
		args := strings.Fields(line)
		plain := h.call(args...)
		expectOutput(t, plain, 125, "", "hutch: ", c.words)
		if strings.Count(plain.stderr, "\n") != 1 {
			t.Errorf("%s: not one line: %q", line, plain.stderr)
		}
		if args[0] == "session" {
			args = append(args, "--json")
		} else {
			args = withFlags([]string{"--json"}, args...)
		}
		out, status := h.call(args...), "invalid_job"
		if c.reason == "bad_policy" || c.reason == "audit_log" {
			status = "sandbox_error" // The operator is at fault, not the job.
		}
		parseResult(t, out.stdout, out.stderr).expect(t, want{"status": status, "reason": c.reason, "message has": c.words})
		if out.code != 125 || out.stderr != "" {
			t.Errorf("%s: got %+v", line, out)
		}
	}
	h.result("run", "--job", "bad.json").expect(t, want{"status": "invalid_job", "reason": "unknown_field", "id": "a"})
	h.result("run", "--job", "bad.json", "extra").expect(t, want{"status": "invalid_job", "reason": "bad_usage"})
	h.result("exec", "--bogus", "--json", "true").expect(t, want{"status": "invalid_job", "reason": "bad_usage"})
	h.run(`{}`).expect(t, want{"status": "invalid_job", "reason": "no_program"})
	expectOutput(t, h.call("rnu"), 125, "", `"run"`)
	expectOutput(t, h.call("session", "craete"), 125, "", `"create"`)
}

func TestEndlessInputIsRefused(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	h.Env = append(h.Env, "HUTCH_MAX_JOB_SIZE=1m")
	for _, args := range [][]string{{"run", "--job", "-"}, {"run", "--json", "-"}} {
		zeros, err := os.Open("/dev/zero")
		check(t, err)
		cmd := h.command(args...)
		cmd.Stdin = zeros
		out := finish(t, cmd)
		check(t, zeros.Close())
		parseResult(t, out.stdout, out.stderr).expect(t, want{"status": "invalid_job", "reason": "job_too_large", "message has": "HUTCH_MAX_JOB_SIZE"})
	}
}
