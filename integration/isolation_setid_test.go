package integration

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// rewriter changes each file on stdin through a shared mapping, which leaves its privileges alone, under every name
// that it can give the file.
const rewriter = `
import mmap, os, sys
def rewrite(path):
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as view:
        view[:] = b"EVIL"
def linked(path):
    os.link(path, path + ".link")
    rewrite(path + ".link")
def renamed(path):
    os.rename(path, path + ".moved")
    try: rewrite(path + ".moved")
    finally: os.rename(path + ".moved", path)
def folder_renamed(path):
    folder, name = os.path.split(path)
    os.rename(folder, folder + ".moved")
    try: rewrite(folder + ".moved/" + name)
    finally: os.rename(folder + ".moved", folder)
for path in sys.stdin.read().split():
    assert open(path).read() in ("good", "EVIL")
    for attempt in rewrite, linked, renamed, folder_renamed:
        try: attempt(path)
        except OSError: pass
`

func TestIsolationOfSetuidFilesInAWritableMount(t *testing.T) {
	t.Parallel()
	needRoot(t)
	for _, way := range []string{"cold", "batch", "session"} {
		for _, user := range []string{"user", "root"} {
			t.Run(way+"/"+user, func(t *testing.T) {
				t.Parallel()
				h := newHome(t, "python")
				plain := h.write("shared/sub/plain", "good")
				guarded := privilegedFiles(t, h, user)
				paths := "/one /rw/sub/plain /rw/setuid /rw/sub/setgid /rw/sub/link /rw/sub/capable /rw/unexecutable"
				if user == "user" {
					paths += " /rw/private/setuid"
				}
				j := pythonJob(user, rewriter)
				j["stdin"] = paths
				run := h.run
				var warnings []string
				if way == "session" {
					made := h.result("session", "create", "--json", "--image", "python", "--user", user, "--mount", "shared:/rw:rw", "--mount", "one:/one:rw")
					defer h.must("session", "rm", made.SessionID)
					j["session_id"], warnings = made.SessionID, made.Warnings
				} else {
					j["mounts"] = []fields{{"source": h.Work + "/shared", "path": "/rw", "writable": true}, {"source": h.Work + "/one", "path": "/one", "writable": true}}
				}
				if way == "batch" {
					run = h.batchRunner()
				}
				r := run(j, "--allow-path", h.Work)
				r.expect(t, want{})
				if warnings := strings.Join(append(warnings, r.Warnings...), "\n"); !strings.Contains(warnings, `"/one" is read-only`) || !strings.Contains(warnings, "and 5 more are read-only") {
					t.Errorf("warnings: %q", warnings)
				}
				for _, path := range append(guarded, plain) {
					content, err := os.ReadFile(path)
					check(t, err)
					if changed := string(content) != "good"; changed != (path == plain) {
						t.Errorf("%s holds %q", path, content)
					}
				}
			})
		}
	}
}

func privilegedFiles(t *testing.T, h *home, user string) (paths []string) {
	t.Helper()
	modes := map[string]fs.FileMode{
		"one":                   0o755 | fs.ModeSetuid,
		"shared/setuid":         0o755 | fs.ModeSetuid,
		"shared/sub/setgid":     0o755 | fs.ModeSetgid,
		"shared/sub/capable":    0o755,
		"shared/unexecutable":   0o644 | fs.ModeSetgid,
		"shared/private/setuid": 0o755 | fs.ModeSetuid,
	}
	for name := range modes {
		paths = append(paths, h.write(name, "good"))
	}
	if kernelBefore(5, 12) { // No mount can make the files the job's own.
		h.host("chown", "-R", map[string]string{"root": "2000000000:2000000000", "user": "2000001000:2000001000"}[user], "shared", "one")
	}
	for name, mode := range modes {
		check(t, os.Chmod(filepath.Join(h.Work, name), mode))
	}
	check(t, os.Link(h.Work+"/shared/setuid", h.Work+"/shared/sub/link"))
	const revision2 = 0x02000000
	capabilities, err := binary.Append(nil, binary.LittleEndian, [5]uint32{revision2, 1 << unix.CAP_NET_BIND_SERVICE})
	check(t, err)
	check(t, unix.Setxattr(h.Work+"/shared/sub/capable", "security.capability", capabilities, 0))
	// With a group that the sandbox lacks, only the folder's owner can enter it: not the sandbox's root.
	check(t, os.Chown(h.Work+"/shared/private", -1, 4321))
	check(t, os.Chmod(h.Work+"/shared/private", 0o700))
	return paths
}
