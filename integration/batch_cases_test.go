package integration

import (
	"maps"
	"strings"
	"testing"
)

func TestJudgedCases(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"python", "c"}, func(t *testing.T, _ *home, run runner) {
		echo := func(more fields, cases ...fields) result {
			j := fields{"language": "python", "code": "import sys; print(sys.stdin.read(), *sys.argv[1:], end='')", "cases": cases}
			maps.Copy(j, more)
			return run(j)
		}
		right, wrong := fields{"stdin": "a \r\nb\n\n", "expected_stdout": "a\nb"}, fields{"stdin": "a\nc", "expected_stdout": "a\nb"}
		echo(nil, right, wrong, right).expect(t, want{
			"status": "failed", "reason": "wrong_answer", "message has": "cases[1]", "cases.1.message has": "line 2", "cases.2.passed": true,
		})
		echo(fields{"stop_on_failure": true}, wrong, right).expect(t, want{"status": "failed", "cases.0.passed": false, "cases.1": nil})
		echo(fields{"compare": "exact"}, right).expect(t, want{"status": "failed"})
		echo(fields{"compare": "tokens", "args": []string{"all"}}, fields{"stdin": " 1\n2", "args": []string{"own"}, "expected_stdout": "1 2 all own"}).expect(t, want{})

		// The difference lies in the part of the output that is not kept.
		long := strings.Repeat("x", 5000)
		echo(fields{"limits": fields{"output": "1k"}},
			fields{"stdin": long + "a" + long, "expected_stdout": long + "a" + long},
			fields{"stdin": long + "b" + long, "expected_stdout": long + "a" + long},
		).expect(t, want{"status": "failed", "cases.0.passed": true, "cases.0.truncated": true, "cases.1.passed": false})

		run(fields{
			"language": "python", "setup": []string{"echo set > up"}, "files": []fields{{"path": "in", "content": "put"}},
			"code":  "import os, sys\nprint(open('in').read(), open('up').read())\nos.remove('in'); open('up', 'w').write('changed')\nwhile sys.argv[1:]: pass",
			"cases": []fields{{"expected_stdout": "put set"}, {"args": []string{"spin"}}, {"expected_stdout": "put set"}}, "limits": fields{"cpu_time": 0.5},
			"collect": fields{"paths": []string{"."}},
		}).expect(t, want{"status": "timeout", "cases.2.passed": true, "cases.2.files.0.change": "deleted", "cases.2.files.1.content": "changed", "cases.2.files.2": nil})

		run(fields{"language": "c", "code": "int main( {", "cases": []fields{right}}).expect(t, want{"status": "compile_error", "cases": []any{}})
	})
}
