package integration

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/testbed"
)

// inVM reports whether the tests run in the throwaway machine of scripts/vm, whose settings they may change.
func inVM() bool { return os.Getenv("HUTCH_TEST_VM") != "" }

// slow stretches a limit that a program must stay within. Emulation is some 30 times slower than the real thing.
func slow(limit time.Duration) time.Duration {
	if inVM() {
		return 5 * limit
	}
	return limit
}

// unfit skips a test that this host cannot run. In CI it fails, so that a skip cannot turn a run green.
func unfit(t *testing.T, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("unfit host: "+format, args...)
	}
	t.Skipf(format, args...)
}

func needImages(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := testbed.ImageDigest(name); err != nil {
			unfit(t, "%v", err)
		}
	}
}

// needProgram returns the path of a program that the test needs. List its package in scripts/setup.
func needProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		unfit(t, "%s is not installed: run \"scripts/setup test\"", name)
	}
	return path
}

// needRoot skips for an ordinary user. CI runs the same test as root too.
func needRoot(t *testing.T) {
	t.Helper()
	switch {
	case os.Geteuid() == 0:
	case inVM():
		t.Skip("needs root: the VM's run as root covers it")
	default:
		unfit(t, "needs root")
	}
}

// needVM skips a test that needs systemd on cgroup v2, or changes the machine's settings.
func needVM(t *testing.T) {
	t.Helper()
	if !inVM() {
		t.Skip("runs in the VM: make test-vm")
	}
}

func rootless() bool { return os.Geteuid() != 0 }

// hasDiskQuota reports whether a job with the default limits gets a quota. An ordinary user's needs Linux 6.6.
func hasDiskQuota() bool { return !rootless() || !kernelBefore(6, 6) }

func kernelBefore(major, minor int) bool { return host.RunningKernel().Before(major, minor) }
