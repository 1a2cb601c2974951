package integration

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/testbed"
)

// patience bounds every wait. It only turns a hang into a failure: no test measures speed.
const patience = 4 * time.Minute

// home is one test's own state directory. When the test ends, it fails unless nothing is left of its sandboxes.
type home struct {
	*testbed.Home
	t         *testing.T
	sandboxes *sandboxLog
}

// newHome returns a home that shares the cached images, of which the test needs those named.
// A test that adds, removes or prunes images takes newEmptyHome instead.
func newHome(t *testing.T, images ...string) *home {
	t.Helper()
	h := newEmptyHome(t)
	check(t, h.ShareImages())
	needImages(t, images...)
	return h
}

// newEmptyHome returns a home with an image store of its own.
func newEmptyHome(t *testing.T) *home {
	t.Helper()
	made, err := testbed.NewHome()
	check(t, err)
	t.Cleanup(func() { check(t, made.Remove()) })
	h := &home{Home: made, t: t, sandboxes: watchSandboxes(t, made.Dir)}
	h.Env = append(h.Env, "GORACE=atexit_sleep_ms=0 log_path="+h.Base+"/race")
	t.Cleanup(h.checkNoRace)
	t.Cleanup(h.checkNothingLeft)
	return h
}

// checkNoRace reads the reports of a hutch that was built with the race detector.
func (h *home) checkNoRace() {
	for _, report := range glob(h.Base + "/race.*") {
		h.t.Error(contentOf(report))
	}
}

// in returns the same home for use in a subtest.
func (h *home) in(t *testing.T) *home { return &home{Home: h.Home, t: t, sandboxes: h.sandboxes} }

// command returns hutch with these arguments, not yet started. It is killed when the test ends.
func (h *home) command(args ...string) *exec.Cmd {
	return h.commandWithin(patience, args...)
}

// lasting is command for a hutch that stays for many waits, such as a batch.
func (h *home) lasting(args ...string) *exec.Cmd { return h.commandWithin(4*patience, args...) }

func (h *home) commandWithin(limit time.Duration, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	h.t.Cleanup(cancel)
	return h.Command(ctx, args...)
}

// output is how a command ended. The code is -1 after a signal.
type output struct {
	stdout, stderr string
	code           int
}

// call runs hutch to its end, whatever its exit code.
func (h *home) call(args ...string) output {
	h.t.Helper()
	return finish(h.t, h.command(args...))
}

// callWith is call with something on stdin.
func (h *home) callWith(stdin string, args ...string) output {
	h.t.Helper()
	cmd := h.command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return finish(h.t, cmd)
}

// must runs hutch, which must exit with 0, and returns its stdout.
func (h *home) must(args ...string) string {
	h.t.Helper()
	return succeed(h.t, h.command(args...))
}

// write makes a file below the working directory of commands, and returns its absolute path.
func (h *home) write(name, content string) string {
	h.t.Helper()
	path := filepath.Join(h.Work, name)
	check(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A child that another test forks meanwhile would hold the file open for writing, and running it would give ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	check(h.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// finish runs any command to its end.
func finish(t *testing.T, cmd *exec.Cmd) output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// succeed runs any command, which must exit with 0, and returns its stdout.
func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out := finish(t, cmd)
	if out.code != 0 {
		t.Fatalf("%s: exit code %d\n%.4000s%.4000s", cmd, out.code, out.stdout, out.stderr)
	}
	return out.stdout
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until the condition holds.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if !within(patience, holds) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// givenTime is for a limit that must be met, but only once something else has happened. No limit is sure to be long
// enough for that, so try gets ever longer ones until it succeeds.
func givenTime(t *testing.T, try func(limit time.Duration) error) {
	t.Helper()
	for limit := slow(time.Second); ; limit *= 4 {
		err := try(limit)
		if err == nil {
			return
		} else if limit >= time.Minute {
			t.Errorf("even with a limit of %v: %v", limit, err)
			return
		}
		t.Logf("with a limit of %v: %v", limit, err)
	}
}

// reservePort returns an address of loopback that only a server with SO_REUSEADDR can take, and only by its number.
func reservePort(t *testing.T) netip.AddrPort {
	t.Helper()
	loopback := [4]byte{127, 0, 0, 1}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	check(t, err)
	t.Cleanup(func() { check(t, unix.Close(socket)) })
	check(t, unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	check(t, unix.Bind(socket, &unix.SockaddrInet4{Addr: loopback}))
	bound, err := unix.Getsockname(socket)
	check(t, err)
	return netip.AddrPortFrom(netip.AddrFrom4(loopback), uint16(bound.(*unix.SockaddrInet4).Port))
}

func within(limit time.Duration, holds func() bool) bool {
	pause := 2 * time.Millisecond
	for deadline := time.Now().Add(limit); !holds(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
