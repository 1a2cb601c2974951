package integration

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// spawned is a hutch that is running, with pipes for its stdin and stdout.
type spawned struct {
	t           *testing.T
	cmd         *exec.Cmd
	stdin, pipe *os.File
	stdout      *bufio.Reader
	stderr      bytes.Buffer
}

func (h *home) spawn(args ...string) *spawned {
	h.t.Helper()
	p := &spawned{t: h.t, cmd: h.lasting(args...)}
	theirStdin, stdin, err := os.Pipe()
	check(h.t, err)
	defer theirStdin.Close()
	stdout, theirStdout, err := os.Pipe()
	check(h.t, err)
	defer theirStdout.Close()
	p.stdin, p.pipe, p.stdout = stdin, stdout, bufio.NewReader(stdout)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = theirStdin, theirStdout, &p.stderr
	check(h.t, p.cmd.Start())
	h.t.Cleanup(func() { _, _ = stdin.Close(), stdout.Close() })
	return p
}

// line waits for the next line of stdout.
func (p *spawned) line() string {
	p.t.Helper()
	line, err := p.stdout.ReadString('\n')
	if err != nil {
		p.t.Fatalf("wait for a line: %v, after %q and then %+v", err, line, p.wait())
	}
	return line
}

// wait reads the rest of stdout and waits for the end.
func (p *spawned) wait() output {
	rest, _ := io.ReadAll(p.stdout)
	out := p.waitUnread()
	out.stdout = string(rest)
	return out
}

// waitWatchingMemory is wait, and also returns the peak of the process's memory. Its rusage would count the test's own.
func (p *spawned) waitWatchingMemory() (peak int64, out output) {
	ended := make(chan output)
	go func() { ended <- p.wait() }()
	for {
		var kilobytes int64
		_, after, _ := strings.Cut(contentOf(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)), "VmHWM:")
		_, _ = fmt.Sscan(after, &kilobytes)
		peak = max(peak, kilobytes<<10)
		select {
		case out = <-ended:
			return peak, out
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// waitUnread waits for the end without reading any more.
func (p *spawned) waitUnread() output {
	_ = p.cmd.Wait()
	return output{stderr: p.stderr.String(), code: p.cmd.ProcessState.ExitCode()}
}

// eachPlace runs a test twice in the base image: with no flags, and with those that send a job to a session.
func eachPlace(t *testing.T, test func(t *testing.T, h *home, place []string)) {
	t.Helper()
	t.Run("cold", func(t *testing.T) {
		t.Parallel()
		test(t, newHome(t, "base"), nil)
	})
	t.Run("session", func(t *testing.T) {
		t.Parallel()
		h := newHome(t, "base")
		test(t, h, []string{"--session", h.session(baseSession...)})
	})
}

// baseSession are the flags of a small session.
var baseSession = []string{"--image", "base", "--disk", "64m", "--ttl", "30m"}

// withFlags puts flags behind the verb of a command line.
func withFlags(flags []string, args ...string) []string {
	return slices.Concat(args[:1], flags, args[1:])
}
