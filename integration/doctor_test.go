package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
)

type doctorCheck struct{ Name, Outcome, Detail string }

// expectChecks holds the output of "doctor --json" to an exit code, and some checks each to "OUTCOME: PART OF THE DETAIL".
func expectChecks(t *testing.T, out output, code int, wanted map[string]string) (checks []doctorCheck) {
	t.Helper()
	if err := json.Unmarshal([]byte(out.stdout), &checks); err != nil || out.code != code {
		t.Fatalf("want checks and exit code %d, got %+v", code, out)
	}
	byName := map[string]doctorCheck{}
	for _, c := range checks {
		byName[c.Name] = c
	}
	for name, description := range wanted {
		outcome, part, _ := strings.Cut(description, ": ")
		if c := byName[name]; c.Outcome != outcome || !strings.Contains(c.Detail, part) {
			t.Errorf("%s: want %q, got %+v", name, description, c)
		}
	}
	return checks
}

func TestDoctorProvesEachProtectionWithoutAnImage(t *testing.T) {
	t.Parallel()
	wanted := map[string]string{"large disk": "ok: at a quota"}
	for _, name := range []string{"kernel", "ids", "namespaces", "cgroups", "sandbox", "network", "seccomp", "memory", "swap", "cpus", "pids", "timeout", "disk", "home"} {
		wanted[name] = "ok"
	}
	wanted["layers"] = "ok: idmapped mounts"
	if kernelBefore(5, 19) {
		wanted["layers"] = "ok: copied once"
	}
	if rootless() {
		wanted["layers"] = "ok: stored with"
		wanted["large disk"] = "ok: was stopped"
	}
	if !hasDiskQuota() {
		wanted["disk"] = "ok: was stopped"
	}
	for _, c := range expectChecks(t, newEmptyHome(t).call("doctor", "--json"), 0, wanted) {
		t.Logf("%-12s %-7s %s", c.Name, c.Outcome, c.Detail)
	}
}

func TestDoctorSaysThatAHomeWithoutIDMappedMountsNeedsCopies(t *testing.T) {
	needRoot(t)
	t.Parallel()
	h := newEmptyHome(t)
	out := finish(t, wrapped(t, h.command("doctor", "--json"), "unshare", "--mount", "sh", "-ec", `mount -t ramfs ramfs "$HUTCH_HOME"; exec "$@"`, "sh"))
	expectChecks(t, out, 0, map[string]string{"sandbox": "ok", "layers": "ok: copied once"})
}

// A container's own files are such a place.
func TestDoctorAndCommandsNameAHomeOnAnOverlay(t *testing.T) {
	needRoot(t)
	t.Parallel()
	h := newEmptyHome(t)
	onAnOverlay := func(script string) output {
		return finish(t, wrapped(t, h.command(), "unshare", "--mount", "sh", "-ec",
			`mkdir -p lower upper work; mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay "$HUTCH_HOME"; `+script, "sh"))
	}
	const remedy = "give $HUTCH_HOME a volume"
	expectChecks(t, onAnOverlay(`"$1" doctor --json`), 0, map[string]string{"sandbox": "ok", "home": "warning: " + remedy})
	expectOutput(t, onAnOverlay(`"$1" image build base`), 125, "", remedy)
	h.write("layer/etc/kept", "")
	h.host("tar", "-cf", "layer.tar", "-C", "layer", "etc")
	out := onAnOverlay(`"$1" image import -q tiny layer.tar >/dev/null; id=$("$1" session create --image tiny); trap '"$1" session rm $id' EXIT
		"$1" session files rm $id /etc/kept; ! "$1" session commit $id other; "$1" session checkpoint $id`)
	if out.code != 125 || strings.Count(out.stderr, remedy) != 2 {
		t.Errorf("got %+v", out)
	}
}

// Each host that lacks something is made in namespaces of the test's own, or for a moment in the VM.
func TestDoctorNamesWhatAHostLacks(t *testing.T) {
	needSystemd(t)
	needRoot(t)
	const asUser = `exec setpriv --reuid=user --regid=user --init-groups "$@"`
	for _, c := range []struct{ name, before, script, after, check, remedy string }{
		{
			name: "subordinate ids", script: "echo other:100000:65536 >ids; mount --bind ids /etc/subuid;" + asUser,
			check: "ids", remedy: "sudo usermod --add-subuids 165536-231071 user",
		},
		{name: "newuidmap", script: "mount --bind /dev/null /usr/bin/newuidmap;" + asUser, check: "ids", remedy: "apt-get install uidmap"},
		{name: "no new privileges", script: `set -- --no-new-privs "$@";` + asUser, check: "ids", remedy: "NoNewPrivileges="},
		{
			name: "Debian's switch", before: "kernel.unprivileged_userns_clone=0", script: asUser, after: "kernel.unprivileged_userns_clone=1",
			check: "ids", remedy: "sysctl -w kernel.unprivileged_userns_clone=1",
		},
		{
			name: "no user namespaces", before: "user.max_user_namespaces=0", script: `exec "$@"`, after: "user.max_user_namespaces=16384",
			check: "namespaces", remedy: "sysctl -w user.max_user_namespaces=",
		},
		{name: "no systemd of the user's", script: "mount -t tmpfs tmpfs /run/user;" + asUser, check: "cgroups", remedy: "loginctl enable-linger user"},
		{name: "root of a user namespace", script: `exec unshare --map-root-user "$@"`, check: "ids", remedy: "privileged container"},
		{
			name: "container", script: `mount -t tmpfs tmpfs /run; touch /run/.containerenv; mount -o remount,bind,ro /sys/fs/cgroup; exec "$@"`,
			check: "cgroups", remedy: "inside a container",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newHomeOfUser(t)
			if c.before != "" {
				succeed(t, exec.Command("sysctl", "-w", c.before))
				defer func() { succeed(t, exec.Command("sysctl", "-w", c.after)) }()
			}
			on := func(args ...string) output {
				return finish(t, wrapped(t, h.command(args...), "unshare", "--mount", "sh", "-ec", c.script, "sh"))
			}
			expectChecks(t, on("doctor", "--json"), 1, map[string]string{c.check: "failed: " + c.remedy, "memory": "skipped"})
			if out := on("languages"); out.code != 0 {
				t.Errorf("a command that needs no sandbox failed: %+v", out)
			}
		})
	}
}

func TestDoctorWarnsOfLogout(t *testing.T) {
	needSystemd(t)
	needRoot(t)
	t.Parallel()
	// With no subordinate ids it runs no job, which saves time.
	const script = `mount -t tmpfs tmpfs /var/lib/systemd/linger; mount --bind /dev/null /etc/subuid; exec setpriv --reuid=user --regid=user --init-groups "$@"`
	out := finish(t, wrapped(t, newHomeOfUser(t).command("doctor", "--json"), "unshare", "--mount", "sh", "-ec", script, "sh"))
	expectChecks(t, out, 1, map[string]string{"linger": "warning: loginctl enable-linger user"})
}

// newHomeOfUser returns an empty home that the VM's ordinary user can use.
func newHomeOfUser(t *testing.T) *home {
	h := newEmptyHome(t)
	succeed(t, exec.Command("chown", "-R", "user:", h.Base))
	check(t, os.Chmod(h.Base, 0o755))
	return h
}
