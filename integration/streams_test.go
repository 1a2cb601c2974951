package integration

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// onATerminal runs hutch with a terminal for its output, and returns all that the terminal was sent.
func (h *home) onATerminal(args ...string) string {
	h.t.Helper()
	master, terminal, err := pty.Open()
	check(h.t, err)
	defer master.Close()
	cmd := h.command(args...)
	cmd.Stdout, cmd.Stderr = terminal, terminal
	check(h.t, cmd.Start())
	check(h.t, terminal.Close())
	sent, _ := io.ReadAll(master) // Its end is an error.
	check(h.t, cmd.Wait())
	return string(sent)
}

func TestOutputCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	const (
		hostile  = "\x1b]52;c;aGk=\a\x1b[6n\x1b[c\x1b[21t\x1bP$qm\x1b\\\x1b]11;?\a\u009b6n\x05"
		harmless = "\x1b[31mred\x1b[0m é"
		printed  = "<" + hostile + harmless + ">"
	)
	h := newHome(t, "python")
	g := newGate(h)
	text := []string{"--env", "TEXT=" + printed}
	id := h.session(append(append(text, g.flags...), "--image", "python")...)
	ref := h.cell(id, `printf %s "$TEXT" >f; exec 9>&1; `+g.behind(`cat f >&9`)).Files[0].WorkspaceRef
	g.open()
	eventually(t, "the log has the text", func() bool { return h.must("session", "logs", id) == printed })
	for _, args := range [][]string{
		withFlags(text, "exec", "printenv", "TEXT"),
		withFlags(text, "exec", "--", "sh", "-c", `printenv TEXT >&2`),
		withFlags(text, "exec", "--image", "python", "--", "python3", "-uc", "import os, time\nfor c in os.environb[b'TEXT']: os.write(1, bytes([c])); time.sleep(.002)"),
		{"exec", "-s", id, "cat", "f"},
		{"run", "-s", id, "--lang", "python", "-c", "class A: __repr__ = lambda _: open('f').read()\nA()"},
		{"session", "logs", id},
		{"session", "get", id, "f", "-"},
		{"session", "changes", id, "--patch", "-"},
		{"workspace", "cat", ref},
	} {
		if sent := h.onATerminal(args...); !strings.Contains(sent, harmless+">") || strings.Count(sent, "\x1b") != 2 || strings.ContainsAny(sent, "\u009b\x05") {
			t.Errorf("%.40q sent %q", args, sent)
		}
	}
	for _, form := range []string{"--json", "--events"} {
		if sent := h.onATerminal(withFlags(text, "exec", form, "printenv", "TEXT")...); strings.ContainsAny(sent, "\x1b\u009b\x05") || !strings.Contains(sent, "red") {
			t.Errorf("%s sent %q", form, sent)
		}
	}
	expectOutput(t, h.call("exec", "-s", id, "cat", "f"), 0, printed)
}

func TestStdinThatCannotBeReadIsAnError(t *testing.T) {
	t.Parallel()
	eachPlace(t, func(t *testing.T, h *home, place []string) {
		folder, err := os.Open(h.Work)
		check(t, err)
		defer folder.Close()
		cmd := h.command(withFlags(place, "exec", "--", "wc", "-c")...)
		cmd.Stdin = folder
		expectOutput(t, finish(t, cmd), 125, "", "stdin", "is a directory")
	})
}

func TestThePlainFormNamesTheLimitThatAProgramMet(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	expectOutput(t, h.call("exec", "--disk", "4m", "--", "sh", "-c", "cat /dev/zero >f 2>&-; rm f; exit 3"), 3, "", "--disk")
	expectOutput(t, h.call("exec", "--", "getent", "hosts", "a.invalid"), 2, "", "--allow-host a.invalid")
	expectOutput(t, h.call("exec", "false"), 1, "")
}

func TestAnAnswerOfNullIsRefused(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"base"}, func(t *testing.T, _ *home, run runner) {
		for _, cases := range []any{[]any{nil}, []fields{{"expected_stdout": nil}}} {
			run(bash("echo 4", fields{"cases": cases})).expect(t, want{"status": "invalid_job", "reason": "bad_field"})
		}
		run(bash("echo 4", fields{"cases": []fields{{}}})).expect(t, want{"cases.0.passed": true})
	})
}
