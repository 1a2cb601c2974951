package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/hutch/hutch/runtime/session"
)

// fork returns the ids of new forks, which are removed when the test ends.
func (h *home) fork(id string, flags ...string) []string {
	h.t.Helper()
	ids := strings.Fields(h.must(append([]string{"session", "fork", id}, flags...)...))
	h.t.Cleanup(func() { h.call(append([]string{"session", "rm"}, ids...)...) })
	return ids
}

func (h *home) checkpoints(id string) (list []session.Checkpoint) {
	h.t.Helper()
	check(h.t, json.Unmarshal([]byte(h.must("session", "checkpoints", "--json", id)), &list))
	return list
}

func (h *home) layers() []string { return glob(h.Dir + "/sessions/layers/*") }

var asRoot = fields{"user": "root"}

// listFiles prints all that a rollback must restore. Its argument adds to what is said of each entry.
func listFiles(more string) string {
	return `cd /; set -- home/user etc/apt; find "$@" -printf '%p %y %m %U:%G %l` + more + `' ! -type d -printf ' %n %s' , -printf '\n' 2>&1 | LC_ALL=C sort
		find "$@" -type f -size -9M -exec md5sum {} + 2>&- | LC_ALL=C sort`
}

func TestLiveRollbackRestoresExactly(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	h.cell(id, "kept=yes").expect(t, nil)
	h.step(id, `mkdir -p own/deep 'odd
name' locked; echo one >own/deep/file; ln own/deep/file linked; ln -s nowhere broken; mkfifo -m 640 fifo; truncate -s 1T sparse; printf x >"$(printf '\377')"
		echo suid >suid; chown 12:34 suid; chmod 6755 suid; chown -h 56 broken; touch -d 2001-02-03 own/deep/file own; chmod 0 locked; chmod 711 /
		rm /etc/apt/apt.conf.d/70debconf; mv /etc/apt/apt.conf.d /etc/apt/moved; rmdir /etc/apt/keyrings; echo >/etc/apt/keyrings`, asRoot).expect(t, nil)
	exact := listFiles(" %T@") + "; stat -c %a /"
	process := h.start(id, "cat", "--keep-stdin")
	wanted := h.step(id, exact, asRoot).Stdout
	expectOutput(t, h.call("session", "checkpoint", id, "good"), 0, "good\n")
	h.cell(id, "echo $kept").expect(t, want{"stdout": "yes\n", "state_lost": nil})
	if !h.ps(id)[0].Running || !strings.Contains(wanted, "suid f 6755 12:34") {
		t.Fatalf("the process has ended, or the files are\n%s", wanted)
	}

	h.step(id, "echo two >>linked; mv own other; rm -r suid /etc/apt/moved; chmod 755 / locked; touch new /etc/apt/new", asRoot).expect(t, nil)
	later := h.step(id, exact, asRoot).Stdout
	expectOutput(t, h.call("session", "checkpoint", id), 0, "c2\n")
	h.must("session", "rollback", id, "good")
	h.awaitProcess(id, process).expect(t, want{"status": "cancelled", "reason": "rolled_back"})
	h.step(id, exact, asRoot).expect(t, want{"stdout": wanted, "state_lost": true, "changes": fields{}})
	h.step(id, "echo more >>linked; perl -e 'rename q(own), q(renamed) or die $!'; cat renamed/deep/file", asRoot).
		expect(t, want{"stdout": "one\nmore\n", "state_lost": nil, "changes": fields{"linked": "modified", "own/deep/file": "deleted", "renamed/deep/file": "added"}})
	h.must("session", "rollback", id)
	h.killSupervisor(id)
	h.step(id, exact, asRoot).expect(t, want{"stdout": later})
}

func TestRollbackRestoresExtendedAttributes(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	id := h.session("--image", "python")
	both := func(statement, printed string) {
		t.Helper()
		h.step(id, "mkdir -p d; touch d/f; python3 -c 'from os import *\nfor p in \"d\", \"d/f\": "+statement+"'").
			expect(t, want{"status": "ok", "stdout": printed + printed})
	}
	const show = `print(*[(n, len(getxattr(p, n))) for n in sorted(listxattr(p))])`
	both(`setxattr(p, "user.long", b"v" * 1000); setxattr(p, "user.gone", b"")`, "")
	h.must("session", "checkpoint", id, "first")
	both(`setxattr(p, "user.long", b"v"); removexattr(p, "user.gone")`, "")
	h.must("session", "checkpoint", id, "second")
	h.must("session", "rollback", id, "second")
	both(show, "('user.long', 1)\n")
	h.must("session", "rollback", id, "first")
	both(show, "('user.gone', 0) ('user.long', 1000)\n")
}

func TestLiveForksAreApartAndOutliveTheirParent(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("project/file", "old\n")
	id := h.session(append([]string{"--copy", "project:.", "--env", "WHO=all"}, baseSession...)...)
	h.step(id, "echo early >early").expect(t, nil)
	h.must("session", "checkpoint", id, "early")
	h.must("session", "put", id, h.write("input", "put\n"))
	h.step(id, "echo late >late").expect(t, nil)
	forks, early := h.fork(id, "--count", "2"), h.fork(id, "--from", "early")[0]
	h.must("session", "rm", id)
	for i, fork := range forks {
		h.must("session", "put", fork, h.write("own", fmt.Sprintln("for", i)))
		h.step(fork, fmt.Sprintf("echo $WHO %d | tee file own; touch fork-%[1]d", i)).expect(t, want{"state_lost": nil})
	}
	for i, fork := range forks {
		h.result("session", "changes", "--json", fork).
			expect(t, want{"changes": fields{"early": "added", "late": "added", "file": "modified", "own": "modified", fmt.Sprint("fork-", i): "added"}})
		if patch := h.must("session", "changes", fork, "--patch", "-"); !strings.Contains(patch, fmt.Sprintf("-old\n+all %d\n", i)) || !strings.Contains(patch, fmt.Sprintf("-for %d\n", i)) {
			t.Errorf("the patch is\n%s", patch)
		}
	}
	h.result("session", "changes", "--json", early).expect(t, want{"changes": fields{"early": "added"}})
	if info := h.show(early); info.ForkedFrom != id || info.ExpiresAt.Sub(info.CreatedAt).Minutes() != 30 || len(h.checkpoints(early)) != 0 {
		t.Errorf("the fork is %+v", info)
	}
	h.must("session", "rm", forks[0], forks[1])
	if left := h.layers(); len(left) != 1 {
		t.Errorf("one fork needs %q", left)
	}
	h.must("session", "rm", early)
	h.checkNoSessionLeft()
}

func TestCheckpointsCostWhatChangedWithinAQuota(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session("--image", "base", "--disk", "16m", "--collect", "")
	rewrite := func() { h.step(id, "head -c 9M /dev/urandom >large; sleep 0.05").expect(t, nil) }
	rewrite()
	h.must("session", "checkpoint", id)
	h.step(id, "echo >small; sleep 0.05").expect(t, nil)
	h.must("session", "checkpoint", id)
	h.must("session", "checkpoint", id)
	if list := h.checkpoints(id); list[0].Bytes < 9<<20 || list[1].Bytes > 64<<10 || list[2].Bytes != 0 || len(h.layers()) != 2 {
		t.Errorf("the checkpoints are %+v", list)
	}
	for range 6 {
		rewrite()
		h.must("session", "checkpoint", id)
	}
	rewrite()
	h.result("session", "checkpoint", "--json", id).expect(t, want{"status": "invalid_job", "reason": "checkpoint_quota", "message has": "64m"})
	h.refusesWith("--rm", "session", "fork", id)
	for _, each := range h.checkpoints(id) {
		h.must("session", "checkpoints", id, "--rm", each.Name)
	}
	if left := h.layers(); len(left) != 0 || len(h.sessionFolders()) != 1 {
		t.Errorf("no checkpoint needs %q", left)
	}
	h.refusesWith("no checkpoint yet", "session", "rollback", id)
	h.must("session", "checkpoint", id, "again")
	h.refusesWith("already", "session", "checkpoint", id, "again")
	h.refusesWith("no name", "session", "checkpoint", id, "../up")
	h.refusesWith("session checkpoints", "session", "fork", id, "--from", "absent")
	h.refusesWith("1 to 64", "session", "fork", id, "--count", "65")
	h.step(id, "rm large; mkdir -p $(yes d | head -n 1001 | tr '\n' /)").expect(t, nil)
	h.refusesWith("1000 deep", "session", "checkpoint", id)
}

func TestAPutAfterARollbackHidesNoChange(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session("--image", "base", "--user", "root", "-w", "/etc", "--allow-host", "a.example", "--setup", "mkdir src; touch src/a; rm -r apt")
	h.step(id, "mkdir apt; echo 127.0.0.1 db >>hosts").expect(t, nil)
	h.must("session", "checkpoint", id)
	h.must("session", "rollback", id)
	h.step(id, "rm -r src; grep -c 'db$\\|a.example' hosts").expect(t, want{"stdout": "2\n"})
	h.must("session", "put", id, h.write("x", ""), "src/x")
	h.must("session", "put", id, "x", "apt/x")
	h.result("session", "changes", "--json", id).expect(t, want{"changes": fields{"src/a": "deleted"}})
}

func TestCheckpointsSurviveACopyWithoutHardLinks(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	g := newGate(h)
	id := h.session(append(g.flags, append([]string{"--audit-log", "audit.log", "--setup", "echo kept >file"}, baseSession...)...)...)
	out := h.call("session", "fork", id)
	fork := strings.TrimSpace(out.stdout)
	defer h.must("session", "rm", fork)
	if lines := auditLines(t, h.Work+"/audit.log"); !strings.Contains(out.stderr, "share "+h.Work) || len(lines) != 2 || lines[1].SessionID != fork {
		t.Errorf("the fork said %q, and the log has %v", out.stderr, lines)
	}
	h.must("session", "rm", id)
	h.killSupervisor(fork)
	h.host("sh", "-c", `cp "$0" copy && mv copy "$0"`, glob(h.Dir + "/sessions/" + fork + "/layers/*")[0])
	h.must("session", "ls")
	h.step(fork, "cat file").expect(t, want{"stdout": "kept\n"})
}

// A hard link takes next to no room on the session's disk.
func TestLimitOnNamesThatHardLinksMultiply(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(append([]string{"--collect", ""}, baseSession...)...)
	h.step(id, `perl -e 'mkdir "wide"; symlink "x" x 4000, "wide/0"; link "wide/0", "wide/$_" for 1..5000;
		mkdir("d" x 255), chdir("d" x 255) for 1..100; open F, ">0"; link 0, $_ for 1..2000'`).expect(t, nil)
	h.refusesWith("16 MiB", "session", "files", "ls", id, "wide")
	h.refusesWith("32 MiB", "session", "checkpoint", id)
	h.step(id, `rm -r wide d*; perl -e 'mkdir("d" x 255), chdir("d" x 255) for 1..130'`).expect(t, nil)
	h.refusesWith("32 KiB", "session", "checkpoint", id)
}

func TestALongChainOfCheckpointsIsJoined(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	for i := range 67 {
		h.step(id, fmt.Sprintf("mkdir -p d; touch d/%d; rm -f d/%d /etc/apt/apt.conf.d/70debconf", i, i-2), asRoot).expect(t, nil)
		if h.must("session", "checkpoint", id, fmt.Sprint(i)); i > 0 {
			h.must("session", "checkpoints", id, "--rm", fmt.Sprint(i-1))
		}
		if i == 30 || i == 63 {
			h.must("session", "rollback", id)
		}
	}
	h.must("session", "rollback", id)
	h.step(id, "ls d /etc/apt/apt.conf.d | xargs").expect(t, want{"stdout": "/etc/apt/apt.conf.d: 01autoremove d: 65 66\n", "stderr": ""})
	if left := h.layers(); len(left) != 3 {
		t.Errorf("%d layers are left", len(left))
	}
}

func TestCommitOfAForkHoldsItsFilesAndNoDeletedOne(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	newHome(t, "base").must("image", "export", "-q", "base", h.Work+"/base.tar")
	h.must("image", "import", "-q", "base", "base.tar")
	id := h.session(baseSession...)
	h.step(id, "mkdir d; echo secret-$((6*7)) >d/secret; echo kept >d/kept; mv /etc/apt /etc/moved", asRoot).expect(t, nil)
	fork := h.fork(id)[0]
	h.step(fork, "rm d/secret; echo new >d/new", asRoot).expect(t, nil)
	h.must("session", "commit", fork, "made")
	h.must("session", "rm", id, fork)
	expectOutput(t, h.call("exec", "--image", "made", "--", "sh", "-c", "cat d/*; ls -d /etc/apt /etc/moved/keyrings 2>&-"), 2, "kept\nnew\n/etc/moved/keyrings\n")
	if found := h.host("find", h.Dir, "-name", "secret"); found != "" {
		t.Errorf("the image holds %s", found)
	}
}

// A layer is written by the host's root, from files that a job chose.
func TestIsolationOfCheckpoints(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	outside := h.write("outside/file", "of the host")
	id := h.session(baseSession...)
	h.step(id, "mkdir d; echo inside >d/file; ln d/file other; ln -s "+outside+" link").expect(t, nil)
	h.must("session", "checkpoint", id)
	h.step(id, "rm -r d link; ln -s "+h.Work+"/outside d; mkdir link; echo inside >link/file").expect(t, nil)
	h.must("session", "checkpoint", id)
	h.step(id, "rm d; mkdir d; echo again >d/file").expect(t, nil)
	h.must("session", "checkpoint", id)
	h.must("session", "rollback", id)
	h.step(id, "cat d/file other link/file").expect(t, want{"stdout": "again\ninside\ninside\n"})
	h.must("session", "rollback", id, "c1")
	h.step(id, "readlink link; cat link").expect(t, want{"status": "failed", "stdout": outside + "\n"})
	if contentOf(outside) != "of the host" || len(glob(h.Work+"/outside/*")) != 1 {
		t.Error("the host's folder has changed")
	}
}
