package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/hutch/hutch/runtime/job"
)

func TestSessionFilesAreListedMadeMovedAndRemoved(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	outside := h.write("outside/file", "of the host")
	id := h.session(append([]string{"--mount", "outside:/mnt/outside", "--setup", "echo old >old; ln -s / top; ln -s " + h.Work + " host"}, baseSession...)...)
	h.must("session", "files", "mkdir", id, "a/b")
	h.must("session", "files", "mv", id, "old", "a/b/new")
	var entries []job.Entry
	check(t, json.Unmarshal([]byte(h.must("session", "files", "ls", "--json", "--depth", "3", id)), &entries))
	var listed strings.Builder
	for _, e := range entries {
		fmt.Fprintln(&listed, e.Path, e.Type, e.Mode, e.UID)
	}
	if listed.String() != "/home/user/a dir 0755 1000\n/home/user/a/b dir 0755 1000\n/home/user/a/b/new file 0644 1000\n"+
		"/home/user/host symlink 0777 1000\n/home/user/top symlink 0777 1000\n" {
		t.Errorf("got\n%s", &listed)
	}
	h.result("session", "changes", "--json", id).expect(t, want{"changes": fields{"old": "deleted", "a/b/new": "added"}})
	h.must("session", "files", "rm", id, "a")

	// Links lead nowhere but into the sandbox, and no mount can be taken from under it.
	for message, paths := range map[string][]string{"check the path": {"a", "host/outside/file"}, "must stay": {"top/mnt", "/mnt", "/"}, "not among": {"top/proc"}, "is empty": {""}} {
		for _, path := range paths {
			h.refusesWith(message, "session", "files", "rm", id, path)
			h.refusesWith(message, "session", "files", "mv", id, path, "elsewhere")
		}
	}
	h.refusesWith("check the path", "session", "files", "ls", id, "host")
	h.step(id, "ls; cat /mnt/outside/file").expect(t, want{"stdout": "host\ntop\n" + contentOf(outside), "changes": fields{}})
}

func TestDeletedFilesFreeTheirRoomOnTheHost(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session("--image", "base", "--collect", "")
	taken := func() int64 {
		info, err := os.Stat(glob(h.Dir + "/sessions/*/files/disk.ext4")[0])
		check(t, err)
		return info.Sys().(*syscall.Stat_t).Blocks * 512
	}
	h.step(id, "head -c 60M /dev/urandom >large").expect(t, nil)
	if full := taken(); full < 60<<20 {
		t.Fatalf("the disk takes %d bytes", full)
	}
	h.step(id, "rm large").expect(t, nil)
	eventually(t, "the room is free", func() bool { return taken() < 10<<20 })
}

func TestSessionFilesFollowLinksAsAStepWould(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("outside/file", "")
	setup := "ln -s /data data; mkdir -p r/sub; ln -s r/sub link; touch x r/x"
	id := h.session(append([]string{"--mount", "outside:/data", "--setup", setup}, baseSession...)...)
	h.refusesWith("hidden by the mount", "session", "put", id, "outside/file", "data/new")
	h.refusesWith("hidden by the mount", "session", "put", id, "outside", "data")
	h.refusesWith("is on a mount", "session", "files", "mv", id, "x", "data/x")
	h.refusesWith("is on a mount", "session", "files", "ls", id, "data")
	h.must("session", "files", "rm", id, "data")
	h.must("session", "files", "rm", id, "link/../x")
	h.step(id, "ls . r").expect(t, want{"stdout": ".:\nlink\nr\nx\n\nr:\nsub\n"})
}

func TestSessionGetLosesNothing(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(append([]string{"--setup", "yes | head -c 20M >large"}, baseSession...)...)
	check(t, syscall.Mkfifo(h.Work+"/pipe", 0o600))
	h.refusesWith("a device or a pipe", "session", "get", id, "large", "pipe")

	reader := h.spawn("session", "get", id, "large", "-")
	reader.line()
	h.step(id, ": >large").expect(t, nil)
	if out := reader.wait(); out.code != 125 || !strings.Contains(out.stderr, "cut short") {
		t.Errorf("got code %d and %q after %d bytes", out.code, out.stderr, len(out.stdout))
	}
}
