package integration

import (
	"crypto/md5"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

const harmlessVirus = "only the signature file of this test calls this a virus"

// smallLimits has clamd take streams of up to 1 MiB, and tell when it skips something.
const smallLimits = "StreamMaxLength 1M\nMaxFileSize 500K\nAlertExceedsMax yes"

// startClamd runs a real clamd that knows one signature.
func startClamd(h *home, settings string) (socket, tcp string, stop func()) {
	t := h.t
	free := reservePort(t)
	socket, tcp = h.Base+"/clamd.sock", free.String()
	h.write("clamd/db/test.hdb", fmt.Sprintf("%x:%d:Hutch.Test\n", md5.Sum([]byte(harmlessVirus)), len(harmlessVirus)))
	config := h.write("clamd/clamd.conf", fmt.Sprintf(`Foreground yes
DatabaseDirectory %[1]s/clamd/db
TemporaryDirectory %[1]s/clamd
LocalSocket %s
TCPAddr 127.0.0.1
TCPSocket %d
%s
`, h.Work, socket, free.Port(), settings))
	daemon := exec.Command(needProgram(t, "clamd"), "--config-file", config)
	daemon.Env, daemon.Stderr = h.Env, t.Output()
	check(t, daemon.Start())
	stop = sync.OnceFunc(func() {
		_ = daemon.Process.Kill()
		_ = daemon.Wait()
	})
	t.Cleanup(stop)
	eventually(t, "clamd listens", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})
	return socket, tcp, stop
}

func TestClamd(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	socket, tcp, stop := startClamd(h, smallLimits)
	virus := fields{"env": fields{"VIRUS": harmlessVirus}}
	large := strings.Repeat("y\n", 2e6)

	for i, address := range []string{socket, tcp} {
		r := h.run(bash(`echo fine > a; printf %s "$VIRUS" > b; yes | head -c 4000000 > c; yes | head -c 800000 > d; : > e`,
			virus, collecting(fields{"store": i == 0})), "--clamd", address, "--out", "out")
		r.expect(t, want{
			"files.0.scan": "clean", "files.0.content": "fine\n",
			"files.1.scan": "infected", "files.1.signature": "Hutch.Test.UNOFFICIAL", "files.1.skipped has": "Hutch.Test",
			"files.2.scan": "not_scanned", "files.2.skipped has": "StreamMaxLength",
			"files.3.scan": "not_scanned", "files.3.signature": nil, "files.4.scan": "clean",
		})
		for _, held := range r.Files[1:4] {
			if held.Content != nil || held.WorkspaceRef != "" || len(glob(h.Work+"/out/"+held.Name)) > 0 {
				t.Errorf("%s was released", held.Name)
			}
		}
	}
	wantContent(t, h.Work+"/out/a", "fine\n")
	h.refusesWith("no such file", "workspace", "cat", idOf(harmlessVirus))
	h.refusesWith("no such file", "workspace", "cat", "--quarantine", idOf(harmlessVirus))
	h.refusesWith("--quarantine", "workspace", "cat", idOf(large))
	h.run(bash("cat in", fields{"files": []fields{{"path": "in", "workspace_ref": "workspace://" + idOf(large)}}})).
		expect(t, want{"status": "invalid_job", "message has": "quarantine"})
	if h.must("workspace", "cat", "--quarantine", idOf(large)) != large {
		t.Error("the quarantine gave other content")
	}

	// A patch shows what was removed, as well as what was added.
	for _, j := range []fields{bash(`printf %s "$VIRUS" > b`, virus), bash("rm b", withInputs(map[string]string{"b": harmlessVirus}))} {
		h.run(j, "--clamd", socket, "--patch", "changes.patch").expect(t, want{"status": "sandbox_error", "reason": "patch", "message has": "infected"})
	}
	if _, err := os.Stat(h.Work + "/changes.patch"); err == nil {
		t.Error("a patch was written")
	}

	id := h.session(append([]string{"--clamd", socket, "--env", "VIRUS=" + harmlessVirus, "--setup", `printf %s "$VIRUS" >b; echo fine >a`}, baseSession...)...)
	expectOutput(t, h.call("session", "get", id, "a", "-"), 0, "fine\n")
	expectOutput(t, h.call("session", "get", id, "b", "-"), 125, "", "infected")
	expectOutput(t, h.call("session", "get", id, "b", "out"), 125, "", "infected")
	expectOutput(t, h.call("session", "get", id, ".", "got"), 0, "", "infected")
	if got := append(glob(h.Work+"/got/*"), glob(h.Work+"/out/b")...); len(got) != 1 || contentOf(got[0]) != "fine\n" {
		t.Errorf("these came out of the session: %q", got)
	}

	stop()
	h.run(bash("echo late > a"), "--clamd", socket).expect(t, want{
		"files.0.scan": "not_scanned", "files.0.content": nil, "files.0.workspace_ref": nil, "files.0.skipped has": "clamd is down",
		"warnings.0 has": "quarantine",
	})
	files := h.stored()
	if last := files[len(files)-1]; last.ID != idOf("late\n") || !last.Quarantined || last.Ref != "" {
		t.Errorf("the newest file is %+v", last)
	}
}

func TestClamdNeverCallsCleanWhatItSkipped(t *testing.T) {
	t.Parallel()
	const code = `import gzip, os, zipfile
deep = os.environb[b"VIRUS"]
for _ in range(30): deep = gzip.compress(deep)
open("deep.gz", "wb").write(deep)
for name, size in ("large.zip", 120 << 20), ("small.zip", 9):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as z: z.writestr("member", bytes(size))
open("text", "w").write("fine")`
	for settings, smallZip := range map[string]string{"": "not_scanned", "AlertExceedsMax yes": "clean"} {
		h := newHome(t, "python")
		socket, _, _ := startClamd(h, settings)
		h.run(fields{"language": "python", "code": code, "env": fields{"VIRUS": harmlessVirus}}, "--clamd", socket).expect(t, want{
			"files.0.scan": "not_scanned", "files.1.scan": "not_scanned", "files.2.scan": smallZip, "files.3.scan": "clean",
		})
	}
}
