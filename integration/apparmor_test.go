package integration

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// Debian's kernel lacks Ubuntu's switch, so profiles of testdata/apparmor stand in for its two effects.
var restrictions = []string{"no-userns", "no-capabilities"}

// restricted returns a program as the VM's ordinary user starts it under one of those, where the switch reads 1.
func (h *home) restricted(restriction, program string, args ...string) *exec.Cmd {
	const script = `mount -t tmpfs tmpfs /proc/sys/kernel; echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
		exec setpriv --reuid=user --regid=user --init-groups aa-exec -p "$0" -- "$@"`
	cmd := h.command(args...)
	cmd.Args[0] = program
	return wrapped(h.t, cmd, "unshare", "--mount", "--", "sh", "-ec", script, restriction)
}

// getsNamespaces stops a program at its first output, and sees whether it has made a mount namespace by then.
func (h *home) getsNamespaces(restriction, program string) bool {
	h.t.Helper()
	unread, full, err := os.Pipe()
	check(h.t, err)
	defer unread.Close()
	defer full.Close()
	size, err := unix.FcntlInt(full.Fd(), unix.F_GETPIPE_SZ, 0)
	check(h.t, err)
	_, err = full.Write(make([]byte, size))
	check(h.t, err)
	cmd := h.command("exec", "--help") // With no verb, hutch itself would make none.
	cmd.Args[0], cmd.Stdout, cmd.Stderr = program, full, full
	check(h.t, wrapped(h.t, cmd, "setpriv", "--reuid=user", "--regid=user", "--init-groups", "aa-exec", "-p", restriction, "--").Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	proc := fmt.Sprint("/proc/", cmd.Process.Pid)
	eventually(h.t, program+" prints", func() bool {
		return slices.ContainsFunc(glob(proc+"/task/*/wchan"), func(path string) bool { return strings.Contains(contentOf(path), "pipe_write") })
	})
	ours, _ := os.Readlink("/proc/self/ns/mnt")
	theirs, err := os.Readlink(proc + "/ns/mnt")
	check(h.t, err)
	return theirs != ours
}

func (h *home) expectNamespaces(wanted bool, programs ...string) {
	h.t.Helper()
	for _, restriction := range restrictions {
		for _, program := range programs {
			if h.getsNamespaces(restriction, program) != wanted {
				h.t.Errorf("under %s, %s gets its namespaces: %t", restriction, program, !wanted)
			}
		}
	}
}

// TestAppArmor's steps build on each other. They leave the package installed, for the tests that then run under it.
func TestAppArmor(t *testing.T) {
	if os.Getenv("HUTCH_TEST_VM") != "6.12-apparmor" {
		t.Skip("runs in a VM with AppArmor: scripts/vm/apparmor")
	}
	h := newHomeOfUser(t)
	expectProfiles := func(t *testing.T, count int) {
		t.Helper()
		files, loaded := glob("/etc/apparmor.d/usr.bin.hutch*"), mustRead(t, "/sys/kernel/security/apparmor/profiles")
		if len(files) != count || strings.Count(loaded, "usr.bin.hutch") != count {
			t.Errorf("want %d profiles, got the files %q, and loaded:\n%s", count, files, loaded)
		}
	}

	t.Run("the package installs beside AppArmor 3", func(t *testing.T) {
		h.in(t).host("sh", "-ec", `apparmor_parser --version | grep 'version 3'; dpkg --install /opt/hutch.deb; systemctl restart apparmor`)
		expectProfiles(t, 0)
	})

	programs := glob("/usr/bin/hutch*")
	if len(programs) < 4 {
		t.Fatalf("the package has only %q", programs)
	}
	h.host("sh", "-ec", `cp /opt/testdata/apparmor/parser4 /usr/sbin/apparmor_parser; cp /srv/apparmor4/etc/apparmor.d/abi/4.0 /etc/apparmor.d/abi
		apparmor_parser --version | grep 'version 4'; apparmor_parser --replace /opt/testdata/apparmor/restrictions`)

	t.Run("without profiles no program gets namespaces", func(t *testing.T) { h.in(t).expectNamespaces(false, programs...) })

	t.Run("one remedy does not undo another", func(t *testing.T) {
		h, remedy := h.in(t), regexp.MustCompile(`put '(.*)' in (\S+) and run "sudo (.*)"`)
		copies := []string{"/usr/local/bin/hutch", "/home/user/my tools/hutch"}
		for i, program := range copies {
			h.host("install", "-D", "/usr/bin/hutch", program)
			checks := expectChecks(t, finish(t, h.restricted(restrictions[i], program, "doctor", "--json")), 1, map[string]string{"ids": "failed: AppArmor"})
			parts := remedy.FindStringSubmatch(checks[slices.IndexFunc(checks, func(c doctorCheck) bool { return c.Name == "ids" })].Detail)
			if parts == nil {
				t.Fatalf("there is no remedy in %+v", checks)
			}
			check(t, os.WriteFile(parts[2], []byte(parts[1]+"\n"), 0o644))
			h.host("sh", "-c", parts[3])
		}
		h.expectNamespaces(true, copies...)
	})

	t.Run("beside AppArmor 4 the package has a profile for each program", func(t *testing.T) {
		h := h.in(t)
		h.host("dpkg", "--install", "/opt/hutch.deb")
		expectProfiles(t, len(programs))
		h.expectNamespaces(true, programs...)
	})

	t.Run("they go with the package", func(t *testing.T) {
		h.in(t).host("dpkg", "--remove", "hutch")
		expectProfiles(t, 0)
	})
	h.host("dpkg", "--install", "/opt/hutch.deb")
}
