package integration

import (
	"fmt"
	"runtime"
	"testing"
)

// Each solution is given a number, and must print its half. Its argument says how it behaves.
const halvingSolution = `
import os, signal, sys
def half(n):
    way = sys.argv[1]
    while way == "slow": pass
    if way == "greedy": b"x" * (1 << 30)
    if way == "crashing": os.kill(os.getpid(), signal.SIGSEGV)
    return n / 2 + (way == "wrong")
`

// The checker and the interactor are told the number in their first argument.
const (
	halvingChecker    = "import sys\nn, half = (float(open(path).read()) for path in sys.argv[1:3])\nsys.exit(abs(2 * half - n) > 1e-6)"
	halvingInteractor = "import sys\nn = open(sys.argv[1]).read()\nif 2 * float(input(n + '\\n')) != float(n):\n    print(-1, flush=True)\n    sys.exit(1)\nprint(0)"
)

func TestFaultOfABusyMachineChangesNoVerdict(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	for range runtime.NumCPU() {
		// Each ends with its input, when the test does.
		hog := h.spawn("exec", "--timeout", "none", "--", "sh", "-c", "while :; do :; done & echo; read -r _")
		hog.line()
		t.Cleanup(func() { _, _ = hog.stdin.Close(), hog.wait() })
	}
	const printing = halvingSolution + "print(half(int(input())), flush=True)\n"
	python := func(code string) fields { return fields{"language": "python", "code": code} }
	problems := map[string]fields{
		"float":   {"code": printing, "compare": "float"},
		"checker": {"code": printing, "checker": python(halvingChecker)},
		// A wrong solution crashes too, but only after it was refused.
		"interactor": {"code": printing + "assert input() == '0'", "interactor": python(halvingInteractor)},
		"tests":      {"code": halvingSolution, "test_code": "assert half(7) == 3.5; print('3.50')"},
	}
	ways := []struct{ name, status, reason string }{
		{"right", "ok", ""}, {"wrong", "failed", "wrong_answer"}, {"slow", "timeout", "wall_time"}, {"greedy", "out_of_memory", "memory"}, {"crashing", "signaled", "signal"},
	}
	var cases []fields
	for _, way := range ways {
		cases = append(cases, fields{"args": []string{way.name}, "stdin": "7", "expected_stdout": "3.50"})
	}
	cases[2]["timeout"] = 0.3
	b := h.startBatch("--parallel", fmt.Sprint(len(problems)))
	for range trials(2, 50) {
		for kind, problem := range problems {
			b.send(merged(fields{"id": kind, "language": "python", "cases": cases, "limits": fields{"memory": "64m", "timeout": "3m"}}, problem))
		}
		for range problems {
			r, expected := b.receive(), want{"status": "failed"}
			for i, way := range ways {
				if expected[fmt.Sprintf("cases.%d.status", i)] = way.status; way.reason != "" {
					expected[fmt.Sprintf("cases.%d.reason", i)] = way.reason
				}
			}
			if r.ID == "tests" {
				expected["cases.1.reason"] = "exit_code"
			}
			r.expect(t, expected)
		}
	}
}
