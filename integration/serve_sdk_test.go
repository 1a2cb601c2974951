package integration

import (
	"context"
	"os"
	"path/filepath"
	"testing"
)

const e2bVersion, e2bInterpreterVersion = "2.62.1", "2.9.1"

// e2bPackages returns a folder with E2B's published SDKs in its node_modules.
func e2bPackages(t *testing.T) string {
	t.Helper()
	return cachedNPM(t, "e2b-"+e2bVersion+"-"+e2bInterpreterVersion, "install", "e2b@"+e2bVersion, "@e2b/code-interpreter@"+e2bInterpreterVersion)
}

// drive runs a script of testdata/e2b with nothing but the variables that the server printed.
func (s *server) drive(program, script string, env ...string) {
	s.t.Helper()
	path, err := filepath.Abs("testdata/e2b/" + script)
	check(s.t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	defer cancel()
	cmd := s.Command(ctx, path)
	cmd.Path, cmd.Args[0], cmd.Env = program, program, append(append(cmd.Env, s.exports...), env...)
	if out := finish(s.t, cmd); out.code != 0 {
		s.t.Errorf("%s%s", out.stdout, out.stderr)
	}
}

func TestServeToTheJavaScriptSDK(t *testing.T) {
	t.Parallel()
	needRoot(t)
	for _, topic := range []string{"sandboxes", "commands", "files", "interpreter", "snapshots"} {
		t.Run(topic, func(t *testing.T) {
			t.Parallel()
			var s *server
			if topic == "snapshots" {
				s = newHomeWithBase(t).serve("--template", "base=base", "--max-sandboxes", "3")
			} else {
				s = newHome(t, "polyglot").serve("--disk", "256m", "--memory", "1g")
			}
			s.drive(needProgram(t, "node"), topic+".mjs", "PACKAGES="+e2bPackages(t))
		})
	}
}

// The Python SDKs are only on PyPI, which not every host that runs these tests can reach.
func TestServeToThePythonSDK(t *testing.T) {
	t.Parallel()
	python := os.Getenv("HUTCH_TEST_E2B_PYTHON")
	if python == "" {
		t.Skip("set $HUTCH_TEST_E2B_PYTHON to a Python that has e2b-code-interpreter")
	}
	newHome(t, "polyglot").serve().drive(python, "sdk.py")
}
