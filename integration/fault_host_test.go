package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// onASmallDisk runs a script, in which hutch is "$0", while a folder of the home is a small file system of its own.
func (h *home) onASmallDisk(folder, size, script string) (lines []string) {
	h.t.Helper()
	needRoot(h.t)
	check(h.t, os.MkdirAll(h.Dir+"/"+folder, 0o711))
	mount := fmt.Sprintf(`disk=$HUTCH_HOME/%s; mount -t tmpfs -o size=%s,mode=711 full "$disk"`, folder, size)
	return strings.Split(succeed(h.t, h.through([]string{"unshare", "--mount", "sh", "-ec", mount + "\n" + script})), "\n")
}

func TestFaultFullDiskUnderTheImageStore(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	h.write("small.tar", string(manyFiles(5, "small")))
	h.write("large.tar", string(manyFiles(400, "large")))
	lines := h.onASmallDisk("images", "1m", `
		"$0" image import -q app small.tar >/dev/null
		"$0" image export -q app - | sha256sum
		"$0" image import -q app large.tar 2>&1 || true
		"$0" image export -q app - | sha256sum
		cat /dev/zero >"$disk/filler" 2>/dev/null || true
		"$0" image rm app
		"$0" image prune
		ls "$disk/tmp" "$disk/layers" | grep -c -v -e : -e '^$' || true`)
	if !strings.Contains(lines[1], "is full") || !strings.Contains(lines[1], "hutch image prune") || lines[2] != lines[0] ||
		!strings.Contains(lines[3], "layers: 2") || lines[4] != "0" {
		t.Errorf("got %q", lines)
	}
}

// Under a sparse file, the writes inside succeed and their data is lost.
func TestFaultFullDiskUnderASandboxsDisk(t *testing.T) {
	t.Parallel()
	const write = `-- sh -c 'date +%N >unanswered; sync; head -c 40M /dev/urandom >large' || true`
	h := newHome(t, "base")
	lines := h.onASmallDisk("sessions", "16m", `
		id=$("$0" session create --image base --disk 64m --setup 'echo before >small')
		"$0" exec --session $id -- sh -c 'seq 99999 >acknowledged' 2>/dev/null
		"$0" exec --json --session $id `+write+`
		"$0" session get --json $id large - || true
		kill -9 $("$0" session show $id | awk '$1 == "pid" { print $2 }')
		"$0" exec --json --session $id cat large || true
		"$0" session changes --json $id || true
		"$0" session commit --json $id never || true
		"$0" session get --json $id small salvaged || true
		mount -o remount,size=128m "$disk"
		"$0" exec --json --session $id -- sh -c 'seq 99999 | cmp - acknowledged; cat small; rm -f large'

		mount -o remount,size=$(($(du -sm "$disk" | cut -f1) + 4))m "$disk"
		"$0" exec --json --session $id -- sh -c 'date +%N >unanswered; sync; head -c 55M /dev/urandom >large' || true
		mount -o remount,size=128m "$disk"
		"$0" exec --json --session $id -- sh -c 'seq 99999 | cmp - acknowledged; cat small; rm -f large'
		"$0" session rm $id`)
	lost := want{"status": "sandbox_error", "reason": "host_disk", "message has": "free space", "changes": fields{}, "stdout": ""}
	for _, i := range []int{0, 1, 2, 3, 4, 5, 7} {
		parseResult(t, lines[i], "").expect(t, lost)
	}
	wantContent(t, h.Work+"/salvaged", "before\n")
	// With room it opens again, under a new supervisor or the same one.
	for _, i := range []int{6, 8} {
		parseResult(t, lines[i], "").expect(t, want{"stdout": "before\n", "stderr": "", "state_lost": true, "warnings.0 has": "/home/user/unanswered"})
	}

	lines = newHome(t, "base").onASmallDisk("run", "16m", `"$0" exec --json --disk 300m `+write)
	parseResult(t, lines[0], "").expect(t, lost)
}

// TestCgroupScopeKeepsTheCallersLimits does the same on cgroup v2.
func TestFaultLimitOfACgroupAroundHutch(t *testing.T) {
	t.Parallel()
	needRoot(t)
	for controller, c := range map[string]struct {
		file, limit, script string
		expected            want
	}{
		"memory": {"memory.limit_in_bytes", "96M", hog("300"), want{"status": "out_of_memory", "reason": "host_memory", "message lacks": "--memory"}},
		"pids": {"pids.max", "100", "exec sh -c 'for n in $(seq 150); do sleep 600 & done'", want{
			"status": "failed", "message has": "a cgroup around hutch", "message lacks": "--pids",
		}},
	} {
		t.Run(controller, func(t *testing.T) {
			_, rest, onV1 := strings.Cut(contentOf("/proc/self/cgroup"), ":"+controller+":")
			if !onV1 {
				t.Skip("on cgroup v2 this runs in the VM")
			}
			own, _, _ := strings.Cut(rest, "\n")
			h := newHome(t, "base")
			around, err := os.MkdirTemp("/sys/fs/cgroup/"+controller+own, "around-")
			check(t, err)
			defer func() { eventually(t, "the cgroup is removed", func() bool { return os.Remove(around) == nil }) }()
			check(t, os.WriteFile(around+"/"+c.file, []byte(c.limit), 0))
			cmd := h.under("echo $$ >"+around+"/cgroup.procs", "run", "--job", "-")
			cmd.Stdin = strings.NewReader(jobLine(t, shell(c.script, nil)))
			out := finish(t, cmd)
			parseResult(t, out.stdout, out.stderr).expect(t, c.expected)
		})
	}
}

// guests returns the pids of this home's guests.
func (h *home) guests() (pids []int) {
	for _, process := range h.processes() {
		var pid int
		if _, err := fmt.Sscanf(process, "process %d /proc/self/exe hutch-guest", &pid); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// FuzzAwait covers a guest that sends garbage, and TestCellsSurviveABrokenDriver a driver that does.
func TestFaultOfTheGuest(t *testing.T) {
	t.Parallel()
	timeouts := map[syscall.Signal]string{syscall.SIGKILL: "none"}
	if stressed() {
		timeouts[syscall.SIGSTOP] = "20" // A guest that says nothing is given half a minute more.
	}
	eachPlace(t, func(t *testing.T, h *home, place []string) {
		for signal, timeout := range timeouts {
			p := h.spawn(withFlags(place, "exec", "--timeout", timeout, "--", "sh", "-c", "echo begun; sleep 600")...)
			p.line()
			check(t, syscall.Kill(h.guests()[0], signal))
			expectOutput(t, p.wait(), 125, "", "sandbox")
			if out := h.call(withFlags(place, "exec", "echo", "next")...); out.stdout != "next\n" {
				t.Errorf("after %v, the next job gave %+v", signal, out)
			}
		}
	})
}
