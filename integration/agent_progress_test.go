package integration

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// startWatched returns once a command that goes on running has written a text to stderr, whose file it names.
func (h *home) startWatched(cmd *exec.Cmd, text string) (stdout *strings.Builder, stderr string) {
	h.t.Helper()
	file, err := os.Create(h.Work + "/stderr")
	check(h.t, err)
	defer file.Close()
	stdout = &strings.Builder{}
	cmd.Stdout, cmd.Stderr = stdout, file
	check(h.t, cmd.Start())
	if !within(patience, func() bool { return strings.Contains(contentOf(file.Name()), text) }) {
		h.t.Fatalf("%q never came in\n%s", text, contentOf(file.Name()))
	}
	return stdout, file.Name()
}

func TestAgentCodeShowsItsWorkAsItGoes(t *testing.T) {
	t.Parallel()
	needClaudeImage(t)
	h, s := newHome(t), serveClaude(t)
	h.write("project/.claude/settings.json", `{"viewMode": "verbose"}`)
	h.write("signals/unused", "")
	const wait = "until test -e /signals/seen; do sleep 0.1; done"
	s.play(
		retryBlock(529, "overloaded_error"),
		retryBlock(401, "authentication_error"),
		withText("I look\x1b[2J around.", toolBlock("Bash", fields{"command": "echo no such target; exit 2"})),
		toolBlock("Bash", fields{"command": ": " + strings.Repeat("x", 180) + madeUpKey}),
		toolBlock("Write", fields{"file_path": "/work/long.txt", "content": strings.Repeat("line\n", 20000)}),
		toolBlock("Bash", fields{"command": wait}),
		textBlock("All is well."),
	)
	// The events are far more than --max-output, and the last of them alone is too.
	cmd := h.codeForPeople(s, "--key-inside", "--image", claudeImage, "--workdir", "/work", "--copy", "project:.", "--mount", "signals:/signals", "--max-output", "100b", "Look.")
	stdout, stderr := h.startWatched(cmd, "hutch: Bash: "+wait+"\n")
	h.write("signals/seen", "")
	err := cmd.Wait()
	shown := contentOf(stderr)
	if err != nil || stdout.String() != "All is well.\n" || strings.Contains(shown, "All is well.") {
		t.Errorf("it ended with %v, and printed %q and %q", err, stdout, shown)
	}
	rest := shown
	for _, part := range []string{
		"setting up a sandbox\n", "the API answered 529", "check $ANTHROPIC_API_KEY", `I look\x1b[2J around.`, "Bash: echo no such target; exit 2\n", "failed: Exit code 2 no such target\n",
		"x[key]\n", "Write: /work/long.txt\n", "added /work/long.txt",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is not in its place in\n%s", part, shown)
		}
	}
}

func TestAgentCodeKeepsTheResponseIfStoppedWhileItWaits(t *testing.T) {
	t.Parallel()
	needClaudeImage(t)
	h, s := newHome(t), serveClaude(t)
	s.play(toolBlock("Bash", fields{"command": "sleep 1001", "run_in_background": true}), textBlock("The server runs."))
	cmd := h.code(s, "--image", claudeImage, "Serve.")
	stdout, _ := h.startWatched(cmd, "hutch: The server runs.\nhutch: waiting for work in the background: sleep 1001\n")
	check(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait()
	parseResult(t, stdout.String(), "").expect(t, want{"status": "cancelled", "response": "The server runs."})
}

func TestAgentCodeIsQuietIfAsked(t *testing.T) {
	t.Parallel()
	needClaudeImage(t)
	h, s := newHome(t), serveClaude(t)
	s.play(withText("I look.", toolBlock("Bash", fields{"command": "false"})), textBlock("Done."))
	if out := finish(t, h.codeForPeople(s, "--image", claudeImage, "--quiet", "Look.")); out != (output{stdout: "Done.\n"}) {
		t.Errorf("got %+v", out)
	}
}
