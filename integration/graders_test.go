package integration

import (
	"archive/zip"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestGradersSandboxFusion(t *testing.T) {
	s := newGradingServer(t)
	run := func(language, code string, more fields, w want) {
		t.Helper()
		s.grades(200, "POST /run_code", verlRequest(language, code, more), w)
	}
	run("python", "print(input()[::-1])", fields{"stdin": "é1\n"},
		want{"status": "Success", "compile_result": nil, "run_result.status": "Finished", "run_result.return_code": 0, "run_result.stdout": "1é\n"})
	run("python", "import sys; print(sys.stdout.write_through)", nil, want{"run_result.stdout": "False\n"})
	run("python", "raise SystemExit(125)", nil, want{"status": "Failed", "run_result.status": "Finished", "run_result.return_code": 125})
	run("bash", "no-such-program", nil, want{"status": "Failed", "run_result.return_code": 127})
	run("bash", "sleep 999", fields{"run_timeout": 0.2}, want{"status": "Failed", "run_result.status": "TimeLimitExceeded", "run_result.return_code": nil})
	run("python", hoggingPython, fields{"memory_limit_MB": 64}, want{"status": "Failed", "run_result.return_code": -9, "message has": "memory"})
	run("python", hoggingPython, fields{"memory_limit_MB": -1}, want{"status": "Success"})
	run("bash", "head -c 17M /dev/zero | tr '\\0' x", nil, want{"message has": "left out"})
	run("cpp", addingCPP, fields{"stdin": "1 2"}, want{"status": "Success", "compile_result.return_code": 0, "compile_result.stderr has": "mind this", "run_result.stdout": "3\n"})
	run("cpp", `#include "/dev/ptmx" // Reading it never ends.`, fields{"compile_timeout": 0.2}, want{"status": "Failed", "compile_result.status": "TimeLimitExceeded", "run_result": nil})
	run("cpp", "int main() { oops }", nil, want{"status": "Failed", "compile_result.return_code": 1, "compile_result.stderr has": "oops", "run_result": nil})
	run("java", "public class Main { public static void main(String[] a) { assert a.length > 0; } }", nil,
		want{"status": "Failed", "run_result.stderr has": "AssertionError", "run_result.stderr lacks": "Picked up"})
	run("python", "import main; open('/tmp/out', 'wb').write(open('a/in', 'rb').read() + main.END)", fields{
		"files":       fields{"a/in": inBase64("\x00\xff"), "main.py": inBase64("END = b'!'"), "none": nil, "empty": ""},
		"fetch_files": []string{"/tmp/out", "./a/in", "missing", "empty", "a"},
	}, want{"status": "Success", "files": fields{"/tmp/out": inBase64("\x00\xff!"), "./a/in": inBase64("\x00\xff"), "empty": ""}})

	for field, value := range (fields{"language": "cuda", "run_timeout": 301, "compile_timeout": -1, "memory_limit_MB": 4096, "code": nil, "stdin": 3, "files": fields{"a": "*"}}) {
		s.grades(422, "POST /run_code", verlRequest("python", "1", fields{field: value}), want{"detail.0.loc.1": field})
	}
	s.grades(422, "POST /run_code", "{", want{"detail.0.msg has": "JSON"})
	s.answers(401, "key", "POST /run_code", nil, verlRequest("python", "1", nil))
}

func TestGradersPytest(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newHome(t, "python").serve()
	for answer, w := range map[string]want{
		"42": {"status": "Success", "run_result.stdout has": "1 passed"},
		"41": {"status": "Failed", "run_result.return_code": 1, "run_result.stdout has": "1 failed"},
	} {
		files := fields{"files": fields{"solution.py": inBase64("X = " + answer)}}
		s.grades(200, "POST /run_code", verlRequest("pytest", "from solution import X\ndef test_x(): assert X == 42", files), w)
	}
}

func TestGradersPiston(t *testing.T) {
	s := newGradingServer(t)
	run := func(status int, language, code string, more fields, w want) {
		t.Helper()
		s.grades(status, "POST /api/v2/execute", pistonRequest(language, code, more), w)
	}
	run(200, "py", "", fields{"version": "3.10.0", "stdin": "in", "args": []string{"a b"}, "files": []fields{
		{"name": "x.bin", "content": "00ff", "encoding": "hex"},
		{"name": "go.py", "content": "import sys, lib; print(sys.argv[1:], repr(sys.stdin.read()), lib.X, open('x.bin', 'rb').read(), open('d/y').read())"},
		{"name": "lib.py", "content": "X = 7"},
		{"name": "d/y", "content": inBase64("why"), "encoding": "base64"},
	}}, want{"language": "python", "compile": nil, "run.code": 0, "run.signal": nil, "run.status": nil, "run.output": `['a b'] 'in\n' 7 b'\x00\xff' why` + "\n"})
	run(200, "bash", "echo no >&2; exit 3", nil, want{"run.code": 3, "run.status": "RE", "run.stderr": "no\n"})
	run(200, "bash", "sleep 999", fields{"run_timeout": 200}, want{"run.code": nil, "run.status": "TO", "run.signal": "SIGKILL"})
	run(200, "bash", "while :; do :; done", fields{"run_cpu_time": 100}, want{"run.status": "TO", "run.cpu_time below": 60_000})
	run(200, "bash", "head -c 17M /dev/zero | tr '\\0' x", nil, want{"run.status": "OL", "run.code": nil})
	run(200, "python", hoggingPython, fields{"run_memory_limit": 64 << 20}, want{"run.status": "SG", "run.signal": "SIGKILL", "run.message has": "Memory"})
	run(200, "c", crashingC, nil, want{"compile.code": 0, "run.status": "SG", "run.signal": "SIGSEGV"})
	run(200, "c", "", fields{"files": []fields{{"content": "int f(void); int main(void) { return f(); }"}, {"content": "int f(void) { return 9; }"}}}, want{"run.code": 9})
	run(200, "c", "oops", nil, want{"compile.status": "RE", "compile.stderr has": "oops", "run.code": 1})
	run(200, "cpp", addingCPP, fields{"stdin": "1 2"}, want{"language": "c++", "compile.stderr has": "mind this", "run.stdout": "3\n"})
	run(200, "cpp", addingCPP, fields{"compile_cpu_time": 1}, want{"compile.status": "TO", "run.stdout": ""})
	run(200, "cpp", addingCPP, fields{"compile_memory_limit": 8 << 20}, want{"compile.status": "SG", "run.stdout": ""})

	for _, grader := range []string{"cms_ioi", "cf_python3", "c++17"} {
		s.answers(400, grader+"-* runtime is unknown: it is a grader", "POST /api/v2/execute", s.keyed(), pistonRequest(grader, "1", nil))
	}
	for why, more := range map[string]fields{
		"cobol-* runtime is unknown": {"language": "cobol"}, "python-2.7.18 runtime": {"version": "2.7.18"}, "python-3.99 runtime": {"version": "3.99"},
		"run_timeout must": {"run_timeout": 1e30}, "run_memory_limit must": {"run_memory_limit": 3 << 30}, "version is required": {"version": nil},
		"at least one utf8": {"files": []fields{}}, "inside the working": {"files": []fields{{"name": "../x", "content": ""}}},
	} {
		run(400, "python", "1", more, want{"message has": why})
	}
}

func TestGradersPistonsPublishedClient(t *testing.T) {
	s := newGradingServer(t)
	const script = `
		import piston from "piston-client";
		const client = piston({ server: process.argv[1] });
		const { run } = await client.execute("python", "print(input() * 2)", { stdin: "ab", runTimeout: 200000 });
		const { compile } = await client.execute("c", "oops", { compileTimeout: 200000 });
		console.log(run.output, compile.code, (await client.runtimes()).find(r => r.aliases.includes("cpp")).language);`
	cmd := s.Command(context.Background(), "--input-type=module", "-e", script, s.url+"/key/"+s.key)
	cmd.Path, cmd.Dir = needProgram(t, "node"), cachedNPM(t, "piston-client-1.0.2", "install", "piston-client@1.0.2")
	if got := succeed(t, cmd); got != "abab\n 1 c++\n" {
		t.Errorf("the client printed %q", got)
	}
}

func zipOf(t *testing.T, files map[string]string) string {
	var archive strings.Builder
	writer := zip.NewWriter(&archive)
	for name, content := range files {
		file, err := writer.Create(name)
		check(t, err)
		_, err = file.Write([]byte(content))
		check(t, err)
	}
	check(t, writer.Close())
	return inBase64(archive.String())
}

func TestGradersJudge0(t *testing.T) {
	s := newGradingServer(t)
	run := func(language int, code string, more fields, w want) {
		t.Helper()
		s.grades(201, "POST /submissions/?wait=true&fields=*", judge0Request(language, code, more), w)
	}
	run(judge0Python, "print(input(), ' ')\nprint()", fields{"stdin": "a", "expected_output": "a\r\n", "number_of_runs": "2"},
		want{"status": fields{"id": 3, "description": "Accepted"}, "stdout": "a  \n\n", "stderr": nil, "time has": ".", "memory above": 0, "language.name has": "Python (3."})
	run(judge0Bash, "echo ' a'", fields{"expected_output": "a"}, want{"status.id": 4})
	run(judge0Bash, "echo a", fields{"expected_output": ""}, want{"status.id": 4})
	run(judge0Bash, "echo a; exit 2", fields{"expected_output": "a"}, want{"status.id": 11, "exit_code": 2})
	run(judge0Bash, `printf '%s|' "$@" >&2`, fields{"command_line_arguments": `a "b c" $HOME`, "redirect_stderr_to_stdout": true}, want{"stdout": "a|b c|$HOME|"})
	run(judge0Bash, "sleep 999", fields{"wall_time_limit": 0.2}, want{"status.id": 5})
	run(judge0Bash, "while :; do :; done", fields{"cpu_time_limit": "0.1"}, want{"status.id": 5})
	run(judge0Bash, "head -c 3000 /dev/zero", fields{"max_file_size": 2}, want{"status.id": 8})
	run(judge0Bash, "head -c 3000 /dev/zero >out", fields{"max_file_size": 2}, want{"status.id": 8})
	run(judge0Bash, "ulimit -s; head -c 2000 /dev/zero >out", fields{"max_file_size": 2, "stack_limit": 2048}, want{"status.id": 3, "stdout": "2048\n"})
	run(judge0Python, "import os; os.fork()", fields{"max_processes_and_or_threads": 1}, want{"status.id": 11})
	run(judge0Python, hoggingPython, nil, want{"status.id": 12, "exit_signal": 9, "message has": "Memory"})
	run(judge0C, crashingC, nil, want{"status.id": 7, "exit_signal": 11})
	run(judge0C, "oops", nil, want{"status.id": 6, "compile_output has": "oops", "time": nil})
	run(judge0CPP, addingCPP, fields{"stdin": "1 2", "expected_output": 3}, want{"status.id": 3, "compile_output has": "mind this"})
	run(judge0C, "#include \"lib/n.h\"\nint main(void) { return N + M; }",
		fields{"compiler_options": "-DM=2 -O0", "additional_files": zipOf(t, map[string]string{"lib/n.h": "#define N 5", "main.c": "oops"})}, want{"exit_code": 7})
	run(89, "", fields{"additional_files": zipOf(t, map[string]string{"compile": "echo 4 >n", "run": "cat n"})}, want{"status.id": 3, "stdout": "4\n"})
	s.answers(201, `"stdout":"hi\n"`, "POST /submissions?wait=true", headers{"X-Auth-Token": s.key, "Content-Type": "application/x-www-form-urlencoded"},
		"language_id=46&source_code=echo+hi&wall_time_limit=200")

	for field, value := range (fields{
		"language_id": 70, "source_code": "", "callback_url": s.url, "memory_limit": 1e9, "wall_time_limit": 301, "cpu_time_limit": "soon", "enable_network": true,
		"compiler_options": "-O2", "additional_files": zipOf(t, map[string]string{"../x": ""}), "enable_per_process_and_thread_memory_limit": true,
	}) {
		s.grades(422, "POST /submissions", judge0Request(judge0Python, "1", fields{field: value}), want{field + ".0 has": " "})
	}
	bomb := fields{"additional_files": zipOf(t, map[string]string{"x": strings.Repeat("0", 65<<20)})}
	s.grades(422, "POST /submissions", judge0Request(judge0Python, "1", bomb), want{"additional_files.0 has": "64m"})
	s.grades(400, "POST /submissions?fields=stdout,colour", judge0Request(judge0Python, "1", nil), want{"error": "invalid fields: [colour]"})
	s.grades(200, "GET /statuses", nil, want{"13.id": 14, "4.description": "Time Limit Exceeded"})
	s.grades(200, "GET /languages/54", nil, want{"name has": "C++ (GCC 1"})
	s.grades(200, "GET /config_info", nil, want{"max_memory_limit": 2 << 20, "memory_limit": 128_000, "enable_callbacks": false})
	s.answers(200, `"id":71`, "GET /languages", s.keyed(), nil)
}

func TestGradersJudge0ByToken(t *testing.T) {
	s := newGradingServer(t)
	made := s.grades(201, "POST /submissions/batch?base64_encoded=true", fields{"submissions": []fields{
		judge0Request(judge0Bash, inBase64("cat"), fields{"stdin": inBase64("\xff") + "\n"}),
		judge0Request(999, "MQ", nil),
		judge0Request(judge0Bash, inBase64("sleep 999"), nil),
	}}, want{"1.language_id.0": "language with id 999 doesn't exist"})
	ended, sleeping := fmt.Sprint(made.at("0.token")), fmt.Sprint(made.at("2.token"))
	eventually(t, "one has ended and one runs", func() bool {
		polled := s.grades(200, "GET /submissions/batch?fields=status_id&tokens="+ended+",unknown,"+sleeping, nil, want{"submissions.1": nil})
		return polled.at("submissions.0.status_id") == 3.0 && polled.at("submissions.2.status_id") == 2.0
	})
	s.grades(200, "GET /submissions/"+ended+"?base64_encoded=true&fields=stdout,token", nil, want{"stdout": "/w==", "token": ended, "status": nil})
	s.grades(400, "GET /submissions/"+ended, nil, want{"error has": "base64_encoded=true"})
	s.grades(400, "DELETE /submissions/"+sleeping, nil, want{"error has": "Processing"})
	s.grades(200, "DELETE /submissions/"+ended, nil, want{"token": ended})
	s.grades(404, "GET /submissions/"+ended, nil, nil)
	s.grades(400, "POST /submissions/batch", fields{"submissions": make([]fields, 257)}, want{"error has": "256"})
}

// Judge0's SDK is only on PyPI, which not every host that runs these tests can reach.
func TestGradersJudge0sPublishedClient(t *testing.T) {
	python := os.Getenv("HUTCH_TEST_JUDGE0_PYTHON")
	if python == "" {
		t.Skip("set $HUTCH_TEST_JUDGE0_PYTHON to a Python that has judge0")
	}
	s := newGradingServer(t)
	const script = `
import judge0, sys
client = judge0.Client(sys.argv[1], {"X-Auth-Token": sys.argv[2]})
ask = dict(client=client, language=judge0.PYTHON, source_code="print(input())", wall_time_limit=200)
print(judge0.run(**ask, stdin="a").stdout, *(s.status for s in judge0.run(**ask, test_cases=[("1", "1"), ("1", "2")])))`
	cmd := s.Command(context.Background(), "-c", script, s.url, s.key)
	cmd.Path, cmd.Args[0] = python, python
	if got := succeed(t, cmd); got != "a\n Accepted Wrong Answer\n" {
		t.Errorf("the client printed %q", got)
	}
}

func TestGradersNeverBlameTheProgramForTheServer(t *testing.T) {
	s := newGradingServer(t)
	const table = `{"version": 1, "languages": [{"name": "python", "image": "base"}, {"name": "c", "image": "base"}, {"name": "bash", "image": "not-built"}]}`
	check(t, os.WriteFile(s.Dir+"/languages.json", []byte(table), 0o644))
	for language, id := range map[string]int{"python": judge0Python, "c": judge0C, "bash": judge0Bash} {
		s.grades(200, "POST /run_code", verlRequest(language, "1", nil), want{"status": "SandboxError", "message has": "image", "run_result": nil, "compile_result": nil})
		s.grades(201, "POST /submissions?wait=true", judge0Request(id, "1", nil), want{"status.id": 13, "message has": "image"})
	}
	s.grades(500, "POST /api/v2/execute", pistonRequest("c", "1", nil), want{"message has": "image", "run": nil})
	s.grades(400, "POST /api/v2/execute", pistonRequest("bash", "1", nil), want{"message has": "runtime is unknown"})
}
