package integration

import (
	"os"
	"strings"
	"testing"
)

// needWatchedDisk skips for root, who gets a quota.
func needWatchedDisk(t *testing.T) {
	t.Helper()
	if !rootless() {
		t.Skip("runs as an ordinary user in the VM: make test-vm")
	}
}

var stoppedForDisk = want{"status": "failed", "reason": "disk", "exit_code": 137, "message has": "--disk", "isolation.disk": "watched", "isolation.missing": []any{}}

func onWatchedDisk(script string) fields {
	return shell("cd /tmp; "+script, fields{"disk": "9m", "memory": "16m"})
}

func TestLimitOfAWatchedDisk(t *testing.T) {
	t.Parallel()
	needWatchedDisk(t)
	eachPath(t, []string{"base"}, func(t *testing.T, _ *home, run runner) {
		run(onWatchedDisk("head -c 10M /dev/zero >f; sleep 600")).expect(t, stoppedForDisk)

		const within = `truncate -s 1T sparse; head -c 5M /dev/zero >f; ln f g; fallocate -l 1G big; fallocate -p -l 4M f; du -m f big`
		run(onWatchedDisk(within)).expect(t, want{"stdout": "1\tf\n0\tbig\n", "stderr has": "not supported", "denied": []any{}})
	})
}

func TestLimitOfAWatchedDiskCountsAllThatTakesRoom(t *testing.T) {
	t.Parallel()
	needWatchedDisk(t)
	h := newHome(t, "base", "python")
	h.run(onWatchedDisk("exec 3>f; rm f; head -c 10M /dev/zero >&3; sleep 600")).expect(t, stoppedForDisk)
	h.run(merged(onWatchedDisk(`exec 3>f; rm f; exec python3 -c 'import ctypes, os, threading, time
def write():
    while os.path.exists("/proc/self/fd/3"): time.sleep(0.1)
    os.write(3, bytes(10 << 20)); time.sleep(600)
threading.Thread(target=write).start(); ctypes.CDLL(None).pthread_exit(None)'`), fields{"image": "python"})).expect(t, stoppedForDisk)
	h.run(onWatchedDisk("head -c 8M /dev/zero >f; seq 300 | xargs touch; sleep 600")).expect(t, stoppedForDisk)
	// The flag of earlier releases is still taken, and lifts nothing.
	h.run(onWatchedDisk("head -c 10M /dev/zero >f"), "--allow-missing", "disk").expect(t, stoppedForDisk)

	j := onWatchedDisk("true")
	j["files"] = []fields{{"path": "input", "source": h.write("input", strings.Repeat("x", 10<<20))}}
	h.run(j).expect(t, want{"status": "invalid_job", "reason": "disk"})
}

func TestLimitOfASessionsWatchedDisk(t *testing.T) {
	t.Parallel()
	needWatchedDisk(t)
	h := newHome(t, "base")
	id := h.session("--lang", "bash", "--disk", "8m")
	step := func(script string) result {
		j := shell("cd /tmp; "+script, nil)
		j["session_id"] = id
		return h.run(j)
	}
	step("head -c 12M /dev/zero >f; sleep 600").expect(t, stoppedForDisk)
	step("head -c 3M /dev/zero >more; sleep 600").expect(t, stoppedForDisk)
	expectOutput(t, h.call("session", "put", id, h.write("input", "text")), 125, "", "does not fit")
	step("rm f more").expect(t, want{"status": "ok", "warnings.0 has": "until some are deleted"})
	step("head -c 6M /dev/zero >f; rm f").expect(t, want{"status": "ok", "warnings": nil})

	h.cell(id, "head -c 9M /dev/zero >/tmp/f").expect(t, stoppedForDisk)
	h.cell(id, "rm /tmp/f").expect(t, want{"status": "ok"})

	// What a step has left behind writes while no client is there, and after it has slept.
	step("(sleep 2; exec 3>f; rm f; head -c 12M /dev/zero >&3; sleep 601) >/dev/null 2>&1 &")
	eventually(t, "the writer is stopped", func() bool { return !strings.Contains(shown(h.processes()), "sleep 601") })
	step("true").expect(t, want{"status": "ok", "warnings.0 has": "were stopped"})
}

// A file that only a mapping holds is in no count.
func TestLimitOfAWatchedDiskSparesTheHost(t *testing.T) {
	t.Parallel()
	needWatchedDisk(t)
	needVM(t)
	if !hasDiskQuota() {
		t.Skip("the small disk is a tmpfs, on which an ordinary user's overlay needs Linux 6.6")
	}
	h := newHome(t, "python")
	small, err := os.MkdirTemp(os.Getenv("XDG_RUNTIME_DIR"), "home")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(small)) })
	check(t, os.Symlink(h.Dir+"/images", small+"/images"))
	h.Env = append(h.Env, "HUTCH_HOME="+small)
	h.run(fields{"language": "python", "limits": fields{"memory": "240m", "disk": "121m", "timeout": patience.Seconds()}, "code": `
import ctypes, tempfile
while True:
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(bytes(4 << 20))
        ctypes.CDLL(None).mmap(None, 4096, 1, 1, file.fileno(), 0)
`}).expect(t, want{"status": "failed", "reason": "host_disk", "message has": "nearly full"})
}
