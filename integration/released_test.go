package integration

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// scripts/released/record-state wrote each archive, with the hutch of that commit.
func TestReleasedStateOpensWhole(t *testing.T) {
	t.Parallel()
	needRoot(t)
	archives := glob("testdata/released/*.tar.zst")
	if len(archives) == 0 {
		t.Fatal("there is no archive")
	}
	for _, archive := range archives {
		archive, err := filepath.Abs(archive)
		check(t, err)
		t.Run(filepath.Base(archive), func(t *testing.T) {
			h := newEmptyHome(t)
			h.host("tar", "--extract", "--xattrs", "--xattrs-include=*", "--numeric-owner", "-f", archive, "-C", h.Dir)
			h.must("image", "prune")
			expectReleasedImages(t, h)
			expectReleasedWorkspaces(t, h)
			expectReleasedSession(t, h)
		})
	}
}

func expectEtc(t *testing.T, h *home, place []string, contents map[string]string) {
	t.Helper()
	for name, content := range contents {
		if out := h.call(withFlags(place, "exec", "edit", "print", "/etc/"+name)...); out.stdout != content || (out.code == 1) != (content == "") {
			t.Errorf("%s: %s gave %+v", place, name, out)
		}
	}
}

func expectReleasedImages(t *testing.T, h *home) {
	expectEtc(t, h, []string{"--image", "tiny"}, map[string]string{"link": "image\n", "edited": "image\n", "deleted": "image\n"})
	h.must("image", "export", "-q", "layered", "layered.tar")
	h.must("image", "import", "-q", "again", "layered.tar")
	for _, image := range []string{"layered", "again"} {
		expectEtc(t, h, []string{"--image", image}, map[string]string{"link": "image\n", "edited": "committed", "deleted": ""})
	}
}

func expectReleasedWorkspaces(t *testing.T, h *home) {
	if files := h.stored("--workspace", "tenant"); len(files) != 1 || files[0].Name != "stored.txt" || files[0].Ref != "workspace://"+idOf("stored")+"#text/plain" {
		t.Errorf("the workspace holds %+v", files)
	}
	expectOutput(t, h.call("workspace", "cat", "--workspace", "tenant", idOf("stored")), 0, "stored")
	expectOutput(t, h.call("workspace", "cat", "--quarantine", idOf("held")), 0, "held")
	h.refusesWith("--quarantine", "workspace", "cat", idOf("held"))
	if quota := h.must("workspace", "quota", "--workspace", "tenant", "--json"); !strings.Contains(quota, "3145728") {
		t.Errorf("the quota is %s", quota)
	}
}

func expectReleasedSession(t *testing.T, h *home) {
	id := filepath.Base(h.sessionFolders()[0])
	defer h.must("session", "rm", id)
	if info := h.show(id); !info.ExpiresAt.IsZero() || info.Image != "layered" || shown(info.EnvNames) != `["WHO"]` {
		t.Errorf("the session is %+v", info)
	}
	h.run(fields{"session_id": id, "command": []string{"edit", "print", "same"}}).expect(t, want{"stdout": "old\n", "state_lost": true, "changes": fields{}})
	expectEtc(t, h, []string{"--session", id}, map[string]string{"kept": "", "edited": "committed", "deleted": ""})
	h.must("session", "put", id, h.write("put", "an input"))
	h.must("session", "checkpoint", id)
	h.must("session", "rollback", id)
	h.result("session", "changes", id, "--json", "--patch", "all.patch").
		expect(t, want{"changes": fields{"added": "added", "deleted": "deleted", "edited": "modified"}, "files.2.content": "new"})
	if patch := mustRead(t, h.Work+"/all.patch"); strings.Count(patch, "\n-old\n") != 2 || strings.Count(patch, "\n+new\n") != 2 {
		t.Errorf("the patch is\n%s", patch)
	}
}

// The stand-in answers as the first release's supervisor does to an operation that it lacks.
func TestAnOlderSupervisorsRefusalNamesTheRemedy(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	pid, socket := h.show(id).PID, filepath.Join(h.Dir, "sessions", id, "socket")
	check(t, os.Remove(socket))
	listener, err := net.Listen("unix", socket)
	check(t, err)
	go func() {
		defer listener.Close()
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			reply := `{"error": {"status": "invalid_job", "reason": "session_version", "message": "create a new session"}}`
			_, _ = conn.Write(append(binary.BigEndian.AppendUint32([]byte("R"), uint32(len(reply))), reply...))
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	h.refusesWith(fmt.Sprintf(`create a new session, or run "kill %d"`, pid), "session", "checkpoint", id)
	h.signalSupervisor(id, syscall.SIGTERM)
	h.must("session", "checkpoint", id)
}
