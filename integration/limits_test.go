package integration

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"
)

// shell is a Job that runs a bash script under these limits, with time enough for an emulated machine.
func shell(script string, limits fields) fields {
	all := fields{"timeout": slow(time.Minute).Seconds()}
	maps.Copy(all, limits)
	return fields{"command": []string{"bash", "-c", script}, "limits": all}
}

// hog holds about this many megabytes, since tail keeps a line that never ends.
func hog(megabytes string) string {
	return "head -c " + megabytes + "M /dev/zero | tail -n 1 >/dev/null"
}

func TestLimitMemory(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"base"}, func(t *testing.T, _ *home, run runner) {
		limits := fields{"memory": "32m"}
		run(shell(hog("16"), limits)).expect(t, want{"usage.peak_memory_bytes above": 16 << 20})

		// The shell outlives its child and exits with 0, which must not hide the kill.
		r := run(shell("echo before | tee kept; "+hog("200")+"; true", limits))
		r.expect(t, want{
			"status": "out_of_memory", "reason": "memory", "message has": "--memory", "stdout": "before\n", "changes": fields{"kept": "added"},
			"usage.peak_memory_bytes above": 28 << 20, "usage.peak_memory_bytes below": 36 << 20,
		})
		t.Logf("cgroup %s: killed at memory.max of 32m, with a peak of %d bytes: %s", r.Isolation.Cgroup, r.Usage.PeakMemoryBytes, r.Message)
	})
}

func TestLimitCPUShare(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"base"}, func(t *testing.T, _ *home, run runner) {
		r := run(shell("while :; do :; done & while :; do :; done", fields{"cpus": 0.05, "timeout": 2}))
		// The kernel grants its quota by the period, and charges by the tick.
		r.expect(t, want{"status": "timeout", "usage.throttled_ms above": 0, "usage.cpu_ms below": 0.05*r.Usage.WallMS + slow(100*time.Millisecond).Seconds()*1000})
		t.Logf("cgroup %s: throttled by cpu.max of 0.05 for %.0f ms: %.0f ms of CPU in %.0f ms", r.Isolation.Cgroup, r.Usage.ThrottledMS, r.Usage.CPUMS, r.Usage.WallMS)
	})
}

func TestLimitPids(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"base"}, func(t *testing.T, _ *home, run runner) {
		// Unlike bash, dash gives up at the first fork that fails.
		r := run(shell(`exec dash -c 'for n in 1 2 3 4 5 6 7 8 9 10 11 12; do sleep 600 & echo $n; done'`, fields{"pids": 8}))
		r.expect(t, want{"status": "failed", "stdout": "1\n2\n3\n4\n5\n6\n7\n", "message has": "--pids"})
		t.Logf("cgroup %s: stopped at pids.max of 8, after %d children: %s", r.Isolation.Cgroup, strings.Count(r.Stdout, "\n"), r.Message)
	})
}

func TestLimitDisk(t *testing.T) {
	t.Parallel()
	needRoot(t) // An ordinary user has no quota on a disk file.
	eachPath(t, []string{"base"}, func(t *testing.T, _ *home, run runner) {
		for _, limits := range []fields{{"disk": "16m"}, {"disk": "16m", "memory": "24m"}} { // In memory, and in a file.
			run(shell("head -c 8M /dev/zero > /tmp/a && echo fits && head -c 12M /dev/zero > /var/tmp/b", limits)).
				expect(t, want{"status": "failed", "stdout": "fits\n", "stderr has": "No space left", "message has": "--disk", "isolation.disk": "quota"})
		}
	})
}

func TestLimitTime(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"base"}, func(t *testing.T, _ *home, run runner) {
		givenTime(t, func(limit time.Duration) error {
			return run(shell("trap '' TERM; echo begun > part; echo begun; sleep 600", fields{"timeout": limit.Seconds()})).mismatch(want{
				"status": "timeout", "reason": "wall_time", "message has": "--timeout", "exit_code": 124, "stdout": "begun\n", "changes": fields{"part": "added"},
			})
		})
		// Children count together, and sleeping costs nothing.
		run(shell("(while :; do :; done) & (while :; do :; done) & wait", fields{"cpu_time": 0.2})).
			expect(t, want{"status": "timeout", "reason": "cpu_time", "message has": "--cpu-time", "usage.cpu_ms above": 199})
		givenTime(t, func(limit time.Duration) error { // The clock starts a little after the program does.
			return run(shell(fmt.Sprint("sleep ", limit.Seconds()), fields{"timeout": "none", "cpu_time": limit.Seconds() / 2})).
				mismatch(want{"usage.wall_ms above": limit.Milliseconds() * 9 / 10})
		})

		j := shell("echo never", fields{"setup_timeout": 0.2})
		j["setup"] = []string{"sleep 600"}
		run(j).expect(t, want{"status": "setup_error", "reason": "wall_time", "message has": "--setup-timeout", "stdout": ""})
	})
}

func TestLimitOutput(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"base"}, func(t *testing.T, _ *home, run runner) {
		r := run(shell("echo first; yes | head -c 3000000; echo last; echo small >&2", fields{"output": "1k"}))
		r.expect(t, want{"truncated": true, "stdout_bytes": 3000011, "stderr": "small\n"})
		if !strings.HasPrefix(r.Stdout, "first\n") || !strings.HasSuffix(r.Stdout, "last\n") || len(r.Stdout) > 1200 {
			t.Errorf("kept %q", r.Stdout)
		}
		run(shell("printf 1234", fields{"output": "4b"})).expect(t, want{"truncated": false, "stdout": "1234"})
	})
}

func TestStatusNamesTheTrueCause(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"base"}, func(t *testing.T, _ *home, run runner) {
		for _, c := range []struct {
			job  fields
			want want
		}{
			{shell("true", nil), want{"success": true, "exit_code": 0, "reason": nil, "message": nil}},
			{shell("exit 137", nil), want{"status": "failed", "success": false, "reason": "exit_code", "exit_code": 137, "signal": nil}},
			{shell("exit 124", nil), want{"status": "failed", "exit_code": 124}},
			{shell("kill -KILL $$", nil), want{"status": "signaled", "reason": "signal", "signal": "SIGKILL", "exit_code": 137}},
			{fields{"command": []string{"missing"}}, want{"status": "failed", "reason": "command_not_found", "exit_code": 127}},
			{fields{"command": []string{"/tmp"}}, want{"status": "failed", "reason": "not_executable", "exit_code": 126}},
			{fields{"command": []string{"unshare", "--user", "true"}}, want{"status": "failed", "denies": "unshare"}},
			{fields{"command": []string{"unshare", "--user", "true"}, "on_denial": "kill"}, want{"status": "denied", "reason": "syscall", "message has": "unshare"}},
			{
				fields{"command": []string{"echo", "never"}, "setup": []string{"true", "echo why; exit 3"}},
				want{"status": "setup_error", "exit_code": 3, "stdout": "why\n", "message has": "echo why; exit 3"},
			},
			{fields{"id": 7, "command": []string{"true"}, "image": "nowhere"}, want{"status": "invalid_job", "reason": "image_missing", "id": 7, "files": []any{}}},
		} {
			run(c.job).expect(t, c.want)
		}
	})
}
