package integration

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func needPodman(t *testing.T) {
	t.Helper()
	if !strings.HasSuffix(os.Getenv("HUTCH_TEST_VM"), "-podman") {
		t.Skip("runs in a VM with podman: scripts/vm/container")
	}
}

// podman returns a command in a new container, which testdata/podman/run describes.
func podman(t *testing.T, flags []string, command ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), "testdata/podman/run", slices.Concat(flags, []string{"--"}, command)...)
}

// leastFlags are those of docs/containers.md, each with its value, and without any that has one of these words.
func leastFlags(t *testing.T, without ...string) []string {
	t.Helper()
	var flags []string
	for line := range strings.Lines(mustRead(t, "/opt/flags")) {
		if !slices.ContainsFunc(without, func(word string) bool { return strings.Contains(line, word) }) {
			flags = append(flags, strings.SplitN(strings.TrimSpace(line), " ", 2)...)
		}
	}
	return flags
}

func TestContainerThatLacksSomethingIsToldWhat(t *testing.T) {
	needPodman(t)
	for _, c := range []struct {
		name   string
		flags  []string
		checks map[string]string
	}{
		{"everything", nil, map[string]string{
			"container": "failed: start it with --cap-add SYS_ADMIN --cap-add SYS_PTRACE --cap-add NET_ADMIN --security-opt unmask=ALL", "cgroups": "failed: unmask=ALL",
		}},
		{"SYS_ADMIN", leastFlags(t, "SYS_ADMIN"), map[string]string{"container": "failed: (it lacks CAP_SYS_ADMIN)"}},
		{"NET_ADMIN", leastFlags(t, "NET_ADMIN"), map[string]string{"container": "failed: (it lacks CAP_NET_ADMIN)"}},
		{"SYS_PTRACE", leastFlags(t, "SYS_PTRACE"), map[string]string{"container": "failed: (it lacks CAP_SYS_PTRACE)"}},
		{"mounts", leastFlags(t, "apparmor"), map[string]string{"container": "failed: (its AppArmor profile denies mounts)"}},
		{
			"a whole proc", append(leastFlags(t, "unmask"), "--security-opt", "unmask=/sys/fs/cgroup"),
			map[string]string{"container": "failed: (parts of /proc are covered)", "cgroups": "ok"},
		},
		{
			"system calls", append(leastFlags(t, "seccomp"), "--security-opt", "seccomp=/opt/testdata/podman/no-pivot-root.json"),
			map[string]string{"container": "failed: start it with --security-opt seccomp=unconfined"},
		},
		{"ids", append(leastFlags(t, "loop", "7:"), "--uidmap", "0:1000000:65536"), map[string]string{"ids": "failed: lacks the ids"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The job shows that what doctor asks for is needed.
			out := finish(t, podman(t, c.flags, "sh", "-c", `hutch exec true; echo "exit $?" >&2; hutch doctor --json`))
			if expectChecks(t, out, 1, c.checks); !strings.Contains(out.stderr, "exit 125") {
				t.Errorf("a job was not refused: %s", out.stderr)
			}
		})
	}
}

func TestContainerUnderTheEnginesProfileIsToldOfLostDenials(t *testing.T) {
	needPodman(t)
	out := finish(t, podman(t, leastFlags(t, "seccomp"), "hutch", "doctor", "--json"))
	expectChecks(t, out, 0, map[string]string{"container": "ok: are missing from denied", "sandbox": "ok"})
}

func TestContainerWithoutLoopDevicesRunsJobs(t *testing.T) {
	needPodman(t)
	cmd := podman(t, leastFlags(t, "loop", "7:", "MKNOD"), "sh", "-c", "hutch exec echo ran; hutch session create --image base")
	expectOutput(t, finish(t, cmd), 125, "ran\n", "--device /dev/loop-control")
}

// A privileged pod sees the host's whole tree of cgroups, and a CI job's shell shares hutch's group.
// Its home is on an overlay over tmpfs, which has no direct I/O on Linux 6.1.
func TestContainerLikeAPrivilegedPod(t *testing.T) {
	needPodman(t)
	id := strings.TrimSpace(succeed(t, podman(t, []string{"--privileged", "--cgroupns", "host", "--memory", "1g", "--detach"}, "sleep", "infinity")))
	defer func() { succeed(t, exec.Command("podman", "rm", "--force", "--time", "0", id)) }()
	inside := func(script string) output { return finish(t, exec.Command("podman", "exec", id, "sh", "-ec", script)) }
	session := inside("hutch session create --image base --disk 32m --setup 'echo kept >file'")
	if session.code != 0 {
		t.Fatalf("got %+v", session)
	}
	// The engine must still find a group for a command, now that the container's own has children.
	expectOutput(t, inside("hutch exec --session "+strings.TrimSpace(session.stdout)+" cat file"), 0, "kept\n")
	if sandboxes := glob("/sys/fs/cgroup/machine.slice/libpod-" + id + ".scope/*/hutch-*/guest"); len(sandboxes) != 1 {
		t.Errorf("below the container's limits are the sandboxes %q", sandboxes)
	}
}
