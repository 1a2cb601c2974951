package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestSessionsAreListedAndExtended(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	made := h.result("session", "create", "--json", "--lang", "bash", "--env", "TOKEN=hunter2", "--ttl", "5m")
	id := made.SessionID
	t.Cleanup(func() { h.call("session", "rm", id) })
	expectOutput(t, h.call("run", "--session", id, "-c", "echo $TOKEN"), 0, "hunter2\n", "")
	info := h.show(id)
	made.expect(t, want{"expires_at": info.ExpiresAt})
	if info.ExpiresAt.Sub(info.CreatedAt) != 5*time.Minute || info.Limits.Disk.String() != "2g" || info.Image != "base" {
		t.Errorf("got %+v", info)
	}
	for _, listing := range []string{h.must("session", "ls"), h.must("session", "ls", "--json"), h.must("session", "show", id)} {
		if !strings.Contains(listing, id) || !strings.Contains(listing, "running") || strings.Contains(listing, "hunter2") {
			t.Errorf("got %s", listing)
		}
	}
	h.must("session", "extend", id, "1h")
	if moved := h.show(id).ExpiresAt.Sub(info.ExpiresAt); moved != time.Hour {
		t.Errorf("the end moved by %v", moved)
	}
	expectOutput(t, h.call("session", "extend", id, "0"), 125, "", "10m")
	expectOutput(t, h.call("session", "extend", id, "none"), 0, "never\n")
	h.must("session", "rm", "--all")
	h.checkNoSessionLeft()
}

func TestSessionPutAndGet(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("project/src/a\xff.txt", "A")
	id := h.session(append([]string{"--mount", "project:/mnt"}, baseSession...)...)
	h.must("session", "put", id, "project")
	h.must("session", "put", id, "project/src/a\xff.txt", "/tmp/renamed")
	expectOutput(t, h.callWith("\x00\xff", "session", "put", id, "-", "piped"), 0, "")
	h.cell(id, "cat /tmp/renamed >> project/src/a*; install -m 4755 piped project/tool").
		expect(t, want{"changes": fields{"project/src/a\ufffd.txt": "modified", "project/tool": "added"}})

	h.must("session", "get", id, "project", "copy")
	h.must("session", "get", id, "/tmp/renamed")
	h.must("session", "get", id, "project/src/.", "copy")
	for name, content := range map[string]string{"copy/src/a\xff.txt": "AA", "copy/a\xff.txt": "AA", "copy/tool": "\x00\xff", "renamed": "A"} {
		if got := contentOf(filepath.Join(h.Work, name)); got != content {
			t.Errorf("%q holds %q", name, got)
		}
	}
	if info, err := os.Stat(filepath.Join(h.Work, "copy/tool")); err != nil || info.Mode()&^0o077 != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
	expectOutput(t, h.call("session", "get", id, "piped", "-"), 0, "\x00\xff")
	expectOutput(t, h.call("session", "get", id, "missing"), 125, "", "missing", "check the path")
	expectOutput(t, h.call("session", "get", id, "project", "-"), 125, "", "folder")
	expectOutput(t, h.call("session", "get", id, "piped", "no/such/folder"), 125, "", "make that folder")
	expectOutput(t, h.call("session", "get", id, "/mnt/src"), 125, "", "mount")
	expectOutput(t, h.call("session", "put", id, "missing"), 125, "", "missing")
}

func TestSessionGetNeverLeavesTheSandboxOrTheCopy(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	private := h.write("private", "the host's")
	id := h.session(append([]string{"--max-total-size", "1m"}, baseSession...)...)
	h.cell(id, fmt.Sprintf(`mkdir -p tree/sub many; cd tree; echo inside > file; mkfifo fifo; truncate -s 8G sparse
		ln -s %s absolute; ln -s ../private up; ln -s ../file sub/near; ln -s . here; ln -s here/.. twisted
		head -c 4M /dev/urandom > ../many/0; for n in {1..20}; do ln ../many/0 ../many/$n; done`, private)).expect(t, nil)

	expectOutput(t, h.call("session", "get", id, "tree/absolute", "-"), 125, "", "no such file")
	expectOutput(t, h.call("session", "get", id, "../../../../../.."+private, "-"), 125, "", "no such file")
	expectOutput(t, h.call("session", "get", id, "tree/fifo", "-"), 125, "", "special file")
	expectOutput(t, h.call("session", "get", id, "many"), 125, "", "passes 64m")

	// A link that is already on the host is replaced, not written through.
	check(t, os.Mkdir(filepath.Join(h.Work, "tree"), 0o755))
	check(t, os.Symlink(private, filepath.Join(h.Work, "tree/file")))
	expectOutput(t, h.call("session", "get", id, "tree"), 0, "", "absolute", "tree/up", "twisted", "fifo")
	var names []string
	for _, path := range glob(h.Work + "/tree/*") {
		names = append(names, filepath.Base(path))
	}
	if !slices.Equal(names, []string{"file", "here", "sparse", "sub"}) || contentOf(h.Work+"/tree/sub/near") != "inside\n" || contentOf(private) != "the host's" {
		t.Errorf("the copy holds %q", names)
	}
	if info, err := os.Stat(h.Work + "/tree/sparse"); err != nil || info.Size() != 8<<30 || info.Sys().(*syscall.Stat_t).Blocks > 100 {
		t.Errorf("got %+v, %v", info, err)
	}
}

func TestSessionChangesCoverAllSteps(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(append([]string{"--setup", "echo old > edited; echo old > gone; echo old > same"}, baseSession...)...)
	h.cell(id, "echo new > edited; touch brief").expect(t, nil)
	h.cell(id, "rm gone brief; echo new > added").expect(t, nil)
	h.result("session", "changes", id, "--json", "--out", "out", "--patch", "all.patch").
		expect(t, want{"changes": fields{"added": "added", "edited": "modified", "gone": "deleted"}, "session_id": id})
	patch := contentOf(h.Work + "/all.patch")
	if contentOf(h.Work+"/out/edited") != "new\n" || !strings.Contains(patch, "-old\n+new\n") {
		t.Errorf("the patch is %q", patch)
	}
	expectOutput(t, h.call("session", "changes", id, "--patch", "/dev/stdout"), 0, patch)
	if list := h.must("session", "changes", id); strings.Count(list, "\n") != 3 || !strings.Contains(list, "/home/user/gone") {
		t.Errorf("the list is %q", list)
	}
}

func TestSessionLogsKeepTheEndOfBackgroundOutput(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	expectOutput(t, h.call("session", "logs", id), 0, "")
	// Each wait has a FIFO of its own: a second read of the first could meet its writer still there, and end when that leaves.
	h.must("exec", "--session", id, "--", "sh", "-c", "mkfifo /tmp/go /tmp/flood; echo early; (read _ < /tmp/go; echo late; read _ < /tmp/flood; yes | head -c 20M; echo last) &")
	h.cell(id, "echo > /tmp/go").expect(t, want{"stdout": ""})
	eventually(t, "the line is in the log", func() bool { return h.must("session", "logs", id) == "late\n" })

	h.cell(id, "echo > /tmp/flood").expect(t, want{"stdout": ""})
	eventually(t, "the flood is over", func() bool { return strings.HasSuffix(h.must("session", "logs", id), "last\n") })
	h.killSupervisor(id)
	logs := h.result("session", "logs", "--json", id)
	kept, dropped := len(logs.at("output").(string)), int(logs.at("dropped_bytes").(float64))
	if kept < 4<<20 || kept > 9<<20 || kept+dropped != 20<<20+len("late\nlast\n") {
		t.Errorf("%d bytes are kept and %d dropped", kept, dropped)
	}
}

func TestSessionCommitMakesATemplate(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id, name := h.session(append([]string{"--user", "root"}, baseSession...)...), fmt.Sprint("test-commit-", os.Getpid())
	h.cell(id, "echo first > /opt/note; rm /usr/bin/yes").expect(t, nil)
	digest := strings.TrimSpace(h.must("session", "commit", id, name))
	t.Cleanup(func() { h.call("image", "rm", name) })
	h.cell(id, "echo second > /opt/note").expect(t, want{"state_lost": nil})

	branch := h.session(append(slices.Clone(baseSession), "--image", name)...)
	// The branch holds its image, whatever becomes of the name.
	h.must("image", "rm", name)
	h.killSupervisor(branch)
	h.cell(branch, "cat /opt/note; ! test -e /usr/bin/yes").expect(t, want{"stdout": "first\n", "isolation.image_digest": digest})
	expectOutput(t, h.call("session", "commit", id, "Not a name"), 125, "", "name")
}

func TestPlainCellsShowValuesAndExceptions(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	id := h.session(append(slices.Clone(baseSession), "--image", "python", "--lang", "python")...)
	expectOutput(t, h.call("run", "--session", id, "-c", "x = 20; print('seen', end=''); x + 22"), 0, "seen\n42\n", "")
	expectOutput(t, h.call("run", "--session", id, "-c", "x / 0"), 1, "", "ZeroDivisionError")
	expectOutput(t, h.call("run", "--session", id, "--cell=false", "-c", "x"), 1, "", "NameError")
	expectOutput(t, h.call("exec", "--session", id, "--env", "RAW=\xff", "--", "sh", "-c", `printf "$RAW$0"`, "\xfe"), 0, "\xff\xfe", "")
}

func TestASessionThatCannotBeReadIsKeptUntilItIsRemoved(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	h.killSupervisor(id)
	h.editRecord(id, func(record fields) { record["version"] = 99 })
	h.cell(id, "true").expect(t, want{"status": "invalid_job", "reason": "session_version", "message has": "upgrade"})
	check(t, os.WriteFile(filepath.Join(h.Dir, "sessions", id, "session.json"), []byte("{"), 0o600))
	h.cell(id, "true").expect(t, want{"status": "sandbox_error", "reason": "session_damaged", "message has": "session rm"})
	if listing := h.must("session", "ls"); !strings.Contains(listing, id+"  unreadable") {
		t.Errorf("got %s", listing)
	}
	h.must("session", "rm", id)
	h.checkNoSessionLeft()
}
