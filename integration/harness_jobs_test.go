package integration

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hutch/hutch/runtime/job"
)

// fields is a Job as a user writes it. Whatever takes one also takes a job.Job, or JSON in a string.
type fields = map[string]any

// result is a Result with the JSON that it was read from.
type result struct {
	job.Result
	raw string
}

func (r result) String() string { return r.raw }

// runner sends a Job down one path, with the operator's flags.
type runner func(j any, flags ...string) result

// eachPath runs a test twice, in a new home each time: with cold jobs, and with jobs of a batch.
func eachPath(t *testing.T, images []string, test func(t *testing.T, h *home, run runner)) {
	t.Helper()
	t.Run("cold", func(t *testing.T) {
		t.Parallel()
		h := newHome(t, images...)
		test(t, h, h.run)
	})
	t.Run("batch", func(t *testing.T) {
		t.Parallel()
		h := newHome(t, images...)
		test(t, h, h.batchRunner())
	})
}

// run runs a Job cold, or as a step if it has a session_id.
func (h *home) run(j any, flags ...string) result {
	h.t.Helper()
	out := h.callWith(jobLine(h.t, j), append([]string{"run", "--job", "-"}, flags...)...)
	return parseResult(h.t, out.stdout, out.stderr)
}

// batchRunner keeps one batch open for each set of flags, so that later jobs meet the template that earlier ones used.
func (h *home) batchRunner() runner {
	open := map[string]*batch{}
	return func(j any, flags ...string) result {
		h.t.Helper()
		key := strings.Join(flags, "\x00")
		if open[key] == nil {
			open[key] = h.startBatch(flags...)
		}
		return open[key].run(j)
	}
}

// session creates a session, which is removed when the test ends, and returns its id.
func (h *home) session(flags ...string) string {
	h.t.Helper()
	id := strings.TrimSpace(h.must(append([]string{"session", "create"}, flags...)...))
	h.t.Cleanup(func() { h.call("session", "rm", id) })
	return id
}

// batch is a "hutch batch" whose stdin stays open.
type batch struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	// close ends the input, waits for the process and returns its stderr. The end of the test calls it too.
	close func() string
}

func (h *home) startBatch(flags ...string) *batch {
	h.t.Helper()
	b := &batch{t: h.t, cmd: h.lasting(append([]string{"batch"}, flags...)...)}
	stdout, err := b.cmd.StdoutPipe()
	check(h.t, err)
	b.stdin, err = b.cmd.StdinPipe()
	check(h.t, err)
	var stderr bytes.Buffer
	b.stdout, b.cmd.Stderr = bufio.NewReader(stdout), &stderr
	check(h.t, b.cmd.Start())
	b.close = sync.OnceValue(func() string {
		_ = b.stdin.Close()
		_, _ = io.Copy(io.Discard, b.stdout)
		_ = b.cmd.Wait() // A test that cares reads cmd.ProcessState.
		return stderr.String()
	})
	h.t.Cleanup(func() { b.close() })
	return b
}

// in returns the same batch for use in a subtest.
func (b *batch) in(t *testing.T) *batch {
	same := *b
	same.t = t
	return &same
}

func (b *batch) send(j any) {
	b.t.Helper()
	if _, err := io.WriteString(b.stdin, jobLine(b.t, j)); err != nil {
		b.t.Fatalf("send a job: %v\n%s", err, b.close())
	}
}

func (b *batch) receive() result {
	b.t.Helper()
	defer time.AfterFunc(patience, func() { _ = b.cmd.Process.Kill() }).Stop()
	line, err := b.stdout.ReadString('\n')
	if err != nil {
		b.t.Fatalf("wait for a Result: %v\n%s", err, b.close())
	}
	return parseResult(b.t, line, "")
}

func (b *batch) run(j any) result {
	b.t.Helper()
	b.send(j)
	return b.receive()
}

func jobLine(t *testing.T, j any) string {
	t.Helper()
	if text, ok := j.(string); ok {
		return text + "\n"
	}
	data, err := json.Marshal(j)
	check(t, err)
	return string(data) + "\n"
}

func parseResult(t *testing.T, stdout, stderr string) result {
	t.Helper()
	r := result{raw: stdout}
	if err := json.Unmarshal([]byte(stdout), &r.Result); err != nil {
		t.Fatalf("stdout is not one Result: %v\nstdout: %.1000s\nstderr: %.4000s", err, stdout, stderr)
	}
	return r
}
