package session_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

func expectValue(t *testing.T, s *session.Session, name, code, value string) job.Result {
	t.Helper()
	result, err := s.RunInContext(t.Context(), name, job.Job{Code: code}, session.Streams{})
	if err != nil || result.Text == nil || *result.Text != value {
		t.Fatalf("%s in %s: want %s, got %+v, %v", code, name, value, result, err)
	}
	return result
}

const endless = "display('running')\nwhile True: pass"

func TestContextsKeepTheirVariablesAndFoldersApart(t *testing.T) {
	s, ctx := newSession(t, job.Job{Language: "python"}), t.Context()
	a, err := s.CreateContext(ctx, job.CellContext{Name: "a", Language: "py", Workdir: "/home/user/new"})
	check(t, err)
	b, err := s.CreateContext(ctx, job.CellContext{User: "root"})
	check(t, err)
	want := []job.CellContext{{Name: "a", Language: "python", Workdir: "/home/user/new", User: "user"}, {Name: b.Name, Language: "python", Workdir: "/home/user", User: "root"}}
	if listed, err := s.Contexts(ctx); err != nil || !slices.Equal(listed, want) || a != want[0] {
		t.Fatalf("got %v and %v, %v", a, listed, err)
	}
	_, err = s.Run(ctx, job.Job{Code: "x = 0"})
	check(t, err)
	const state = "import os; globals().get('x'), os.getcwd(), os.getuid()"
	expectValue(t, s, "a", state, "(None, '/home/user/new', 1000)")
	expectValue(t, s, "a", "x = 1; os.chdir('/tmp'); import subprocess; subprocess.Popen(['sleep', '600']); x", "1")
	expectValue(t, s, b.Name, "x = 2; "+state, "(2, '/home/user', 0)")
	expectValue(t, s, "a", state, "(1, '/tmp', 1000)")

	const sleeps = "import subprocess; subprocess.run(['pgrep', '-f', 'sleep 600']).returncode == 0"
	expectValue(t, s, b.Name, sleeps, "True")
	check(t, s.RestartContext(ctx, "a"))
	if expectValue(t, s, "a", state, "(None, '/home/user/new', 1000)").StateLost {
		t.Error("a restart that was asked for is told as a loss")
	}
	expectValue(t, s, b.Name, sleeps+", x", "(False, 2)")

	check(t, s.RemoveContext(ctx, b.Name))
	_, err = s.RunInContext(ctx, b.Name, job.Job{Code: "x"}, session.Streams{})
	expectReason(t, err, "context_unknown")
	_, err = s.CreateContext(ctx, b)
	check(t, err)
	expectValue(t, s, b.Name, state, "(None, '/home/user', 0)")
}

func TestContextsOutlastARollbackAndTheirSupervisor(t *testing.T) {
	s, ctx := newSession(t, job.Job{Language: "python"}), t.Context()
	_, err := s.Checkpoint(ctx, "")
	check(t, err)
	_, err = s.CreateContext(ctx, job.CellContext{Name: "a", Workdir: "/tmp"})
	check(t, err)
	const state = "import os; known, x = 'x' in globals(), 1; known, os.getcwd()"
	expectValue(t, s, "a", state, "(False, '/tmp')")
	_, err = s.Rollback(ctx, "")
	check(t, err)
	rolledBack := expectValue(t, s, "a", state, "(False, '/tmp')")
	info, err := s.Info()
	check(t, err)
	check(t, syscall.Kill(info.PID, syscall.SIGKILL))
	for _, err = s.Contexts(ctx); err != nil; _, err = s.Contexts(ctx) {
		expectReason(t, err, "supervisor_lost")
		if t.Failed() {
			return
		}
	}
	if !expectValue(t, s, "a", state, "(False, '/tmp')").StateLost || !rolledBack.StateLost {
		t.Error("a loss of the variables was not told")
	}
}

func TestCancellingACellKeepsItsVariablesAndARestartDoesNot(t *testing.T) {
	s := newSession(t, job.Job{Language: "python"})
	_, err := s.CreateContext(t.Context(), job.CellContext{Name: "a"})
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result, err := s.RunInContext(ctx, "a", job.Job{Code: "x = 1\n" + endless}, session.Streams{Display: func(job.Display) { cancel() }})
	if err != nil || result.Status != job.Cancelled || result.StateLost {
		t.Fatalf("got %+v, %v", result, err)
	}
	expectValue(t, s, "a", "x", "1")

	result, err = s.RunInContext(t.Context(), "a", job.Job{Code: endless}, session.Streams{Display: func(job.Display) { check(t, s.RestartContext(t.Context(), "a")) }})
	if err != nil || result.Status != job.Cancelled || result.Reason != "context_ended" || !result.StateLost {
		t.Fatalf("got %+v, %v", result, err)
	}
	expectValue(t, s, "a", "'x' in globals()", "False")
}

func TestContextsRefuseWhatTheyCannotDo(t *testing.T) {
	s, ctx := newSession(t, job.Job{Image: "python"}), t.Context()
	create := func(c job.CellContext) error {
		_, err := s.CreateContext(ctx, c)
		return err
	}
	expectReason(t, create(job.CellContext{}), "bad_field")
	expectReason(t, create(job.CellContext{Language: "c"}), "bad_field")
	expectReason(t, create(job.CellContext{Language: "cobol"}), "unknown_language")
	expectReason(t, create(job.CellContext{Language: "python", Name: "a b"}), "bad_field")
	for i := range job.MaxCellContexts {
		check(t, create(job.CellContext{Language: "python", Name: fmt.Sprint(i)}))
	}
	expectReason(t, create(job.CellContext{Language: "python", Name: "0"}), "context_exists")
	expectReason(t, create(job.CellContext{Language: "python"}), "too_many_contexts")
	expectReason(t, s.RestartContext(ctx, "other"), "context_unknown")
	for _, j := range []job.Job{{Language: "bash", Code: "true"}, {Code: "1", User: "root"}, {Command: []string{"true"}}, {Code: "1", Background: true}} {
		_, err := s.RunInContext(ctx, "0", j, session.Streams{})
		expectReason(t, err, "conflict")
	}
}

func TestALargeDisplayComesInItsPlaceAndCostsNoOutput(t *testing.T) {
	s := newSession(t, job.Job{Language: "python"})
	var seen strings.Builder
	result, err := s.RunWith(t.Context(), job.Job{Code: "print('A'); display('x' * 20_000_000); print('B')"}, session.Streams{
		Stdout: &seen, Display: func(shown job.Display) { fmt.Fprintln(&seen, len(shown.Text)) },
	})
	if err != nil || seen.String() != "A\n20000002\nB\n" || result.Truncated {
		t.Errorf("got %q, %v, %v", seen.String(), result.Warnings, err)
	}
}
