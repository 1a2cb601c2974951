package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestStatusCancelledBySignal(t *testing.T) {
	t.Parallel()
	eachPlace(t, func(t *testing.T, h *home, place []string) {
		const stubborn = `trap '' INT TERM HUP; echo $RANDOM$RANDOM > part; echo begun; sleep 600`
		p := h.spawn(withFlags(place, "exec", "--events", "--timeout", "none", "--", "bash", "-c", stubborn)...)
		p.line()
		check(t, p.cmd.Process.Signal(syscall.SIGINT))
		out := p.wait()
		var last cliEvent
		check(t, json.Unmarshal([]byte(out.stdout), &last))
		parseResult(t, string(last.Result), out.stderr).expect(t, want{"status": "cancelled", "stdout": "begun\n", "changes": fields{"part": "added"}})

		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			p := h.spawn(withFlags(place, "exec", "--timeout", "none", "--", "bash", "-c", stubborn)...)
			p.line()
			check(t, p.cmd.Process.Signal(signal))
			expectOutput(t, p.wait(), 128+int(signal), "", "cancelled", "part")
		}
	})
}

func TestCleanupWhenTheReaderLeaves(t *testing.T) {
	t.Parallel()
	eachPlace(t, func(t *testing.T, h *home, place []string) {
		for _, form := range []string{"--quiet", "--events"} {
			p := h.spawn(withFlags(place, "exec", form, "--timeout", "none", "--", "yes")...)
			p.line()
			check(t, p.pipe.Close())
			expectOutput(t, p.waitUnread(), 128+int(syscall.SIGPIPE), "")
		}
	})
}

// awaitFull waits until the process can write no more to its stdout.
func (p *spawned) awaitFull() {
	p.t.Helper()
	eventually(p.t, "the pipe is full", p.isFull)
}

func (p *spawned) isFull() bool {
	waiting, _ := unix.IoctlGetInt(int(p.pipe.Fd()), unix.TIOCINQ)
	return waiting > 32<<10
}

func TestCleanupWhenTheReaderStalls(t *testing.T) {
	t.Parallel()
	eachPlace(t, func(t *testing.T, h *home, place []string) {
		const flood = `exec yes "flood"` // The quotes tell hutch's own command line from the program's.
		flooding := func() bool {
			return strings.Contains(strings.Join(h.processes(), "\n")+"\n", " yes flood \n")
		}
		var p *spawned
		givenTime(t, func(limit time.Duration) error {
			p = h.spawn(withFlags(place, "exec", "--timeout", limit.String(), "--", "sh", "-c", flood)...)
			eventually(t, "the pipe is full, or hutch has ended", func() bool { return p.isFull() || hasEnded(p.cmd.Process.Pid) })
			if !p.isFull() {
				return fmt.Errorf("the pipe never filled: %s", p.wait().stderr)
			}
			return nil
		})
		eventually(t, "the timeout has ended the program", func() bool { return !flooding() })
		if place != nil {
			h.result(withFlags(place, "exec", "--json", "echo", "not held up")...).expect(t, want{"stdout": "not held up\n"})
		}
		if out := p.wait(); out.code != 124 || strings.Trim(out.stdout, "flod\n") != "" {
			t.Errorf("got code %d and %q", out.code, out.stderr)
		}

		p = h.spawn(withFlags(place, "exec", "--timeout", "none", "--", "sh", "-c", flood)...)
		p.awaitFull()
		if !flooding() {
			t.Errorf("the program is not among %q", h.processes())
		}
		check(t, p.cmd.Process.Signal(syscall.SIGTERM))
		if out := p.waitUnread(); out.code != 128+int(syscall.SIGTERM) {
			t.Errorf("got %+v", out)
		}
	})
}

func TestStreamsPassLargeAmountsWhole(t *testing.T) {
	t.Parallel()
	eachPlace(t, func(t *testing.T, h *home, place []string) {
		data := strings.Repeat("0123456789\xff\x00\n", 1<<20)
		expectOutput(t, h.callWith(data, withFlags(place, "exec", "cat")...), 0, data)
		// An input that stays open does not hold the Result back.
		expectOutput(t, h.spawn(withFlags(place, "exec", "echo", "done")...).wait(), 0, "done\n")
	})
}

func TestCleanupAfterHutchIsKilled(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	p := h.spawn("exec", "--timeout", "none", "--disk", "400m", "--", "sh", "-c", "setsid sleep 600 & echo begun; sleep 600")
	p.line()
	check(t, p.cmd.Process.Kill())
	p.wait()
	eventually(t, "nothing of the job runs", func() bool { return len(h.processes()) == 0 })
	h.must("exec", "true")
	h.checkNothingLeft()
}

func TestCleanupOfDetachedProcesses(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.must("exec", "--setup", "setsid sleep 600 &", "--", "sh", "-c", "(setsid sleep 600 &); kill -STOP $(sleep 600 >/dev/null & echo $!)")
	if left := h.processes(); len(left) > 0 {
		t.Errorf("still running once hutch has exited: %q", left)
	}
}
