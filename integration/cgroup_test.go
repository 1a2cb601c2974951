package integration

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func needSystemd(t *testing.T) {
	t.Helper()
	needVM(t)
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		t.Skip("runs on the VM's hosts that have systemd")
	}
}

// asUnit makes a command run in a systemd scope with these properties.
func asUnit(t *testing.T, cmd *exec.Cmd, properties ...string) *exec.Cmd {
	args := []string{"systemd-run", "--quiet", "--scope", "--collect"}
	if os.Geteuid() != 0 {
		args = append(args, "--user")
	}
	for _, property := range properties {
		args = append(args, "--property", property)
	}
	return wrapped(t, cmd, args...)
}

// wrapped makes another program start a command.
func wrapped(t *testing.T, cmd *exec.Cmd, wrapper ...string) *exec.Cmd {
	cmd.Path, cmd.Args = needProgram(t, wrapper[0]), append(wrapper, cmd.Args...)
	return cmd
}

// whileHeld starts a "hutch exec --json" and calls look with the cgroup of its running step. It then ends the job's input.
func (h *home) whileHeld(cmd *exec.Cmd, look func(group string)) result {
	h.t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	stdin, err := cmd.StdinPipe()
	check(h.t, err)
	check(h.t, cmd.Start())
	var steps []string
	eventually(h.t, "the job has a cgroup", func() bool {
		for _, group := range h.cgroups() {
			steps = glob(group + "/process-*")
		}
		return len(steps) > 0 && contentOf(steps[0]+"/cgroup.procs") != "" || strings.Contains(contentOf(fmt.Sprint("/proc/", cmd.Process.Pid, "/stat")), ") Z ")
	})
	if len(steps) > 0 {
		look(steps[0])
	}
	_ = stdin.Close()
	_ = cmd.Wait() // The Result tells.
	r := parseResult(h.t, stdout.String(), stderr.String())
	if len(steps) == 0 {
		h.t.Fatalf("the job did not start: %s", r)
	}
	return r
}

// counterIn returns a number from a cgroup file that has a name and a value on each line.
func counterIn(path, name string) int {
	for line := range strings.Lines(contentOf(path)) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), name+" "); found {
			count, _ := strconv.Atoi(value)
			return count
		}
	}
	return 0
}

// The log of this test holds the kernel's own word on each limit.
func TestCgroupV2EnforcesLimits(t *testing.T) {
	needVM(t)
	t.Parallel()
	for _, c := range []struct {
		file, value, events, event, flag, script string
		want                                     want
	}{
		{
			"memory.max", "33554432", "memory.events", "oom_kill", "--memory=32m", "read -r; tail /dev/zero",
			want{"status": "out_of_memory", "reason": "memory", "usage.peak_memory_bytes below": 33 << 20},
		},
		{
			"cpu.max", "20000 100000", "cpu.stat", "nr_throttled", "--cpus=0.2", "yes >/dev/null & cat",
			want{"usage.throttled_ms above": 0},
		},
		{
			"pids.max", "8", "pids.events", "max", "--pids=8", "sh -c 'for n in $(seq 20); do sleep 600 & done'; read -r",
			want{"status": "failed", "message has": "limits.pids"},
		},
	} {
		t.Run(c.file, func(t *testing.T) {
			t.Parallel()
			h := newHome(t, "base")
			r := h.whileHeld(h.command("exec", "--json", "--timeout=3m", c.flag, "--", "bash", "-c", c.script), func(group string) {
				if value := strings.TrimSpace(contentOf(group + "/" + c.file)); value != c.value {
					t.Errorf("%s is %q, not %q", c.file, value, c.value)
				}
				t.Logf("%s/%s: %s", group, c.file, c.value)
				if c.file == "memory.max" {
					// The kill ends the job, and its group with it. The status below comes from that counter.
					return
				}
				eventually(t, "the limit is reached", func() bool { return counterIn(group+"/"+c.events, c.event) > 0 })
				t.Logf("%s: %s %d", c.events, c.event, counterIn(group+"/"+c.events, c.event))
			})
			r.expect(t, c.want)
			t.Logf("status %s on cgroup %s, %+v %s", r.Status, r.Isolation.Cgroup, r.Usage, r.Message)
		})
	}
}

func TestCgroupV2GivesNoSwap(t *testing.T) {
	needVM(t)
	needRoot(t)
	h := newHome(t, "base")
	swap := h.Base + "/swap"
	succeed(t, exec.Command("sh", "-ec", `fallocate -l 256M "$0"; chmod 600 "$0"; mkswap "$0" >/dev/null; swapon "$0"`, swap))
	defer func() { succeed(t, exec.Command("swapoff", swap)) }()
	h.run(fields{"command": []string{"sh", "-c", "head -c 64M /dev/zero | tail >/dev/null"}, "limits": fields{"memory": "32m"}}).
		expect(t, want{"status": "out_of_memory", "reason": "memory"})
}

func TestCgroupScopeKeepsTheCallersLimits(t *testing.T) {
	needSystemd(t)
	t.Parallel()
	h := newHome(t, "base")
	cmd := asUnit(t, h.command("exec", "--json", "--timeout=3m", "--", "sh", "-c", "cat; tail /dev/zero"), "MemoryMax=96M", "TasksMax=300", "CPUQuota=150%")
	h.whileHeld(cmd, func(group string) {
		scope := filepath.Dir(filepath.Dir(group))
		got := contentOf(scope+"/memory.max") + contentOf(scope+"/pids.max") + contentOf(scope+"/cpu.max")
		if filepath.Base(filepath.Dir(scope)) != "hutch.slice" || got != "100663296\n300\n150000 100000\n" {
			t.Errorf("%s has the limits %q", scope, got)
		}
	}).expect(t, want{"status": "out_of_memory", "reason": "host_memory"})
}

func TestCgroupOfADelegatedUnitIsUsed(t *testing.T) {
	needSystemd(t)
	needRoot(t) // A user's own systemd does not mark the groups that it delegates.
	t.Parallel()
	h := newHome(t, "base")
	// The shell stays in the unit, as a program that embeds hutch would.
	cmd := asUnit(t, wrapped(t, h.command("exec", "--json", "--timeout=3m", "--", "cat"), "sh", "-c", `"$@"; exit`, "sh"), "Delegate=yes")
	h.whileHeld(cmd, func(group string) {
		if unit := filepath.Base(filepath.Dir(filepath.Dir(group))); !strings.HasPrefix(unit, "run-") {
			t.Errorf("the job runs in %s, outside the caller's unit", group)
		}
	}).expect(t, want{})
}

func TestCgroupWithoutAControllerIsRefused(t *testing.T) {
	needSystemd(t)
	needRoot(t)
	t.Parallel()
	h := newHome(t, "base")
	succeed(t, exec.Command("sh", "-ec", `printf '[Slice]\nDisableControllers=cpu\n' >/run/systemd/system/nocpu.slice`))
	inScope := func(script string, args ...string) output {
		return finish(t, wrapped(t, h.command(args...), "systemd-run", "--quiet", "--scope", "--slice=nocpu.slice", "--property=Delegate=memory pids",
			"sh", "-ec", "echo -cpu >/sys/fs/cgroup/nocpu.slice/cgroup.subtree_control; "+script, "sh"))
	}
	run := func(args ...string) output { return inScope(`exec "$@"`, args...) }
	refused := run("exec", "--json", "--", "true")
	parseResult(t, refused.stdout, refused.stderr).expect(t, want{"status": "sandbox_error", "reason": "missing_protection", "message has": "--allow-missing cpus"})
	allowed := run("exec", "--json", "--allow-missing=cpus", "--", "true")
	parseResult(t, allowed.stdout, allowed.stderr).expect(t, want{"isolation.missing": []string{"cpus"}})
	expectChecks(t, run("doctor", "--json"), 1, map[string]string{"cpus": "failed: Delegate=yes", "memory": "ok: killed"})

	// A worker has made the next sandbox by the time that a call without the flag comes.
	// In the namespace, libcontainer cannot turn the controller on again in the slice.
	calls := inScope(`exec unshare --cgroup --mount sh -ec 'umount -l /sys/fs/cgroup; mount -t cgroup2 cgroup2 /sys/fs/cgroup
		for _ in 1 2 3 4 5; do "$@" --allow-missing cpus true; done; "$@" true || :; "$1" pool stop' sh "$@"`, "exec", "--json", "--linger", "1h")
	results := slices.Collect(strings.Lines(calls.stdout))
	if len(results) != 6 {
		t.Fatalf("got %+v", calls)
	}
	parseResult(t, results[4], "").expect(t, want{"isolation.warm": true, "isolation.missing": []string{"cpus"}})
	parseResult(t, results[5], "").expect(t, want{"status": "sandbox_error", "reason": "missing_protection"})
}

// Each job is the first to read a file of its own, whose cached page would keep the job's group from being freed.
func TestDyingCgroupsDoNotPileUp(t *testing.T) {
	needVM(t)
	allowed := 64 + 16*runtime.NumCPU()
	jobs := allowed * 3 / 2
	h := newHome(t, "base")
	for i := range jobs {
		h.write(fmt.Sprint("data/", i), "text")
	}
	succeed(t, exec.Command("sh", "-ec", `sync; cd "$0"; for file in *; do dd if="$file" iflag=nocache count=0 status=none; done`, h.Work+"/data"))
	b := h.startBatch("--allow-path", h.Work)
	go func() {
		lines := bufio.NewWriter(b.stdin)
		for i := range jobs {
			fmt.Fprintf(lines, `{"command": ["cat", "/data/%d"], "mounts": [{"source": %q, "path": "/data"}]}`+"\n", i, h.Work+"/data")
		}
		_ = lines.Flush() // Results would be missing.
	}()
	for range jobs {
		b.receive().expect(t, want{"stdout": "text"})
	}
	b.close()
	dying := -1
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && (entry.Name() == "hutch.slice" || entry.Name() == "hutch") {
			dying = max(dying, counterIn(path+"/cgroup.stat", "nr_dying_descendants"))
		}
		return nil
	})
	t.Logf("%d dying cgroups after %d jobs", dying, jobs)
	if dying < 0 || dying > allowed+16 {
		t.Errorf("want at most about %d", allowed)
	}
}
