package integration

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func idOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// through returns hutch with these arguments, started by another program.
func (h *home) through(program []string, args ...string) *exec.Cmd {
	return wrapped(h.t, h.command(args...), program...)
}

// under returns hutch with these arguments, started by a shell that has run a script first.
func (h *home) under(script string, args ...string) *exec.Cmd {
	return h.through([]string{"sh", "-ec", script + "\nexec \"$0\" \"$@\""}, args...)
}

type storedFile struct {
	ID, Name, Workspace string
	Ref                 string `json:"workspace_ref"`
	Quarantined         bool
}

func (h *home) stored(flags ...string) (files []storedFile) {
	h.t.Helper()
	check(h.t, json.Unmarshal([]byte(h.must(append([]string{"workspace", "ls", "--json"}, flags...)...)), &files))
	return files
}

func (h *home) refusesWith(message string, args ...string) {
	h.t.Helper()
	if out := h.call(args...); out.code != 125 || out.stdout != "" || !strings.Contains(out.stderr, message) {
		h.t.Errorf("hutch %v: %+v, want a refusal with %q", args, out, message)
	}
}

func TestWorkspace(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	r := h.run(bash(`printf '\0\377' > b.bin; echo text > t`, collecting(fields{"workspace": "team-a"})))
	r.expect(t, want{"files.1.workspace_ref has": idOf("text\n")})
	ref := r.Files[0].WorkspaceRef
	input := fields{"files": []fields{{"path": "in", "workspace_ref": ref}}}

	h.run(bash("cat in", input, collecting(fields{"workspace": "team-a"}))).expect(t, want{"stdout_hex": "00ff"})
	h.run(bash("cat in", input)).expect(t, want{"status": "invalid_job", "reason": "workspace_ref", "message has": `"default"`})
	if got := h.must("workspace", "cat", "--workspace", "team-a", ref); got != "\x00\xff" {
		t.Errorf("cat gave %q", got)
	}
	h.refusesWith("another workspace", "workspace", "cat", ref)
	if own, all := h.stored(), h.stored("--all"); len(own) != 0 || len(all) != 2 || all[0].Workspace != "team-a" {
		t.Errorf("ls gave %v, and with --all %v", own, all)
	}
	if table := h.must("workspace", "ls", "--workspace", "team-a"); !strings.Contains(table, idOf("text\n")+"  team-a     5 B") {
		t.Errorf("ls gave\n%s", table)
	}

	check(t, os.WriteFile(h.Dir+"/workspaces/team-a/objects/"+r.Files[0].SHA256, []byte("\x00\xfe"), 0o600))
	h.refusesWith("damaged", "workspace", "cat", "--workspace", "team-a", ref)
	h.run(bash("cat in", input, collecting(fields{"workspace": "team-a"}))).expect(t, want{"status": "sandbox_error", "message has": "damaged"})

	h.must("workspace", "rm", "--workspace", "team-a", ref)
	h.refusesWith("no such file", "workspace", "rm", "--workspace", "team-a", ref)
	h.refusesWith("--older-than", "workspace", "prune")
	for _, c := range [][2]string{{"--older-than=1d", "0 files"}, {"--max-size=4k", "0 files"}, {"--max-size=1k", "1 file"}} {
		if got := h.must("workspace", "prune", "--all", c[0]); !strings.HasPrefix(got, "removed "+c[1]) {
			t.Errorf("prune %s: %s", c[0], got)
		}
	}
}

func TestWorkspaceAtItsQuota(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.must("workspace", "quota", "4k")
	// The file that cannot be stored takes the room of the text that was.
	h.run(bash(`yes | head -c 30 > a; printf '\0\377' > b`, collecting(fields{"max_inline": "50b"}))).expect(t, want{
		"files.0.workspace_ref has": "workspace://", "files.0.content": nil,
		"files.1.workspace_ref": nil, "files.1.content": "data:application/octet-stream;base64,AP8=",
		"warnings.0 has": "hutch workspace prune", "warnings.1 has": "by reference only",
	})
	h.must("workspace", "prune", "--older-than", "0")
	h.run(bash(`printf '\0\377' > b`)).expect(t, want{"files.0.workspace_ref has": "workspace://", "warnings": nil})
}

func TestWorkspaceOnAFullDisk(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "base")
	check(t, os.Mkdir(h.Dir+"/workspaces", 0o700))
	out := succeed(t, h.through([]string{"unshare", "--mount", "sh", "-ec", `
		mount -t tmpfs -o size=256k full "$HUTCH_HOME/workspaces"
		"$0" exec --json -- sh -c 'yes | head -c 2000000 > large; echo small > small'
		cat /dev/zero > "$HUTCH_HOME/workspaces/filler" 2>/dev/null || true
		"$0" exec --json -- sh -c 'echo late > late'
		find "$HUTCH_HOME/workspaces" -path '*/objects/*' -printf '%f\n' -o -path '*/.incoming/*' -print
		"$0" workspace prune --older-than 0`}))
	lines := strings.SplitN(out, "\n", 3)
	parseResult(t, lines[0], "").expect(t, want{
		"files.0.workspace_ref": nil, "files.0.content": strings.Repeat("y\n", 1e6),
		"files.1.workspace_ref has": "workspace://", "warnings.0 has": "no space left",
	})
	parseResult(t, lines[1], "").expect(t, want{"files.0.workspace_ref": nil, "files.0.content": "late\n", "warnings.0 has": "not stored"})
	if expected := idOf("small\n") + "\nremoved 1 file (6 B)\n"; lines[2] != expected {
		t.Errorf("the workspace held %q, want %q", lines[2], expected)
	}
}

func TestWorkspaceGivesAndFreesVersionsOnAFullDisk(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHome(t, "base")
	check(t, os.Mkdir(h.Dir+"/workspaces", 0o700))
	short, long := strings.Repeat("y\n", 20_000), strings.Repeat("y\n", 40_000)
	out := succeed(t, h.through([]string{"unshare", "--mount", "sh", "-ec", `
		mount -t tmpfs -o size=256k full "$HUTCH_HOME/workspaces"
		for size in 40000 80000; do "$0" exec -- sh -c "yes | head -c $size > log"; done
		cat /dev/zero > "$HUTCH_HOME/workspaces/filler" 2>/dev/null || true
		"$0" workspace cat ` + idOf(short) + ` | wc -c
		"$0" workspace rm ` + idOf(long) + `
		stat -c %s "$HUTCH_HOME"/workspaces/default/grown/*`}))
	if out != "40000\n40000\n" {
		t.Errorf("the size that was read and the size that is left are %q", out)
	}
}

// No test can cut the power, so this one checks the order of the calls that make that safe.
func TestWorkspaceSyncsBeforeItHandsOutAReference(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	for files, syncContent := range map[int]string{1: `fsync\(\d+<[^>]*\.incoming/\d+/[0-9a-f]{64}>`, 100: `syncfs\(`} {
		strace := []string{"strace", "-o", "calls", "-f", "-y", "--detach-on=execve", "-e", "trace=fsync,syncfs,renameat,renameat2,write"}
		succeed(t, h.through(strace, "exec", "--json", "--", "sh", "-c", fmt.Sprintf("seq %d | split -l 1", files)))
		calls, err := os.ReadFile(h.Work + "/calls")
		check(t, err)
		if !regexp.MustCompile(`(?s)` + syncContent + `.*rename[^\n]*/objects/.*fsync\(\d+<[^>]*/objects>.*write\(1<[^\n]*version`).Match(calls) {
			t.Errorf("%d files were not synced, named, synced and reported, in that order:\n%s", files, calls[max(0, len(calls)-3000):])
		}
	}
}

func TestWorkspaceKeepsAGrowingLogOnce(t *testing.T) {
	t.Parallel()
	const steps, each = 15, 110_000 // The log passes the size up to which hutch holds a file in memory.
	h := newHome(t, "base")
	id := h.session("--image", "base")
	var refs []string
	for range steps {
		r := h.run(fields{"session_id": id, "command": []string{"sh", "-c", fmt.Sprintf("head -c %d /dev/urandom >> log", each)}})
		r.expect(t, want{"files.0.workspace_ref has": "workspace://"})
		refs = append(refs, r.Files[0].WorkspaceRef)
	}
	log := h.must("workspace", "cat", refs[steps-1])
	expectAtMost := func(limit int) {
		t.Helper()
		var taken int
		_, err := fmt.Sscan(succeed(t, exec.Command("du", "-sB1", h.Dir+"/workspaces")), &taken)
		if err != nil || taken > limit {
			t.Errorf("the workspace takes %d bytes (%v), want at most %d", taken, err, limit)
		}
	}
	expectAtMost(3 * steps * each)

	h.must(append([]string{"workspace", "rm", refs[0]}, refs[5:]...)...)
	expectAtMost(7 * each)
	for step := 1; step < 5; step++ {
		if got := h.must("workspace", "cat", refs[step]); got != log[:(step+1)*each] {
			t.Errorf("step %d's log came back with %d bytes", step, len(got))
		}
	}
	input := fields{"files": []fields{{"path": "in", "workspace_ref": refs[2]}}}
	h.run(bash("sha256sum < in", input)).expect(t, want{"stdout has": idOf(log[:3*each])})
	if files := h.stored(); len(files) != 4 || files[0].Ref != refs[1] || files[0].Name != "log" {
		t.Errorf("ls gave %v", files)
	}
	h.must("workspace", "prune", "--older-than", "0")
	expectAtMost(each)
}
