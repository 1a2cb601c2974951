package main

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

func init() {
	register(
		benchmark{name: "serve-sandbox", rounds: 30, prepare: servedSandbox},
		benchmark{name: "serve-cell", rounds: 300, prepare: servedCell},
		benchmark{name: "serve-transfer", rounds: 1, prepare: servedTransfer},
		benchmark{name: "serve-crowd", rounds: 1, prepare: servedCrowd},
	)
}

// servedSandbox creates one, runs a first command and kills it.
func servedSandbox(l *lab) ([]side, error) {
	s, err := l.serve()
	served := func() error {
		box, err := s.create()
		if err != nil {
			return err
		}
		return cmp.Or(box.command("true"), box.kill())
	}
	commands := func() error {
		printed, err := l.hutch("session", "create", "--image", "polyglot").Output()
		if id := string(bytes.TrimSpace(printed)); err == nil {
			_, err = measure(l.hutch("exec", "--session", id, "--", "bash", "-l", "-c", "true"), l.hutch("session", "rm", id))
		}
		return err
	}
	return []side{
		{name: "over HTTP", run: func() (sample, error) { return timed(served) }},
		{name: "the command line", atMost: 1.3, run: func() (sample, error) { return timed(commands) }},
	}, err
}

// servedCell has for its peer an ordinary session on the same image.
func servedCell(l *lab) ([]side, error) {
	s, err := l.serve()
	if err != nil {
		return nil, err
	}
	box, err := s.create()
	if err != nil {
		return nil, err
	}
	direct, err := l.connectedSession("--image", "polyglot")
	if err != nil {
		return nil, err
	}
	cell := func() error {
		result, err := direct.Run(l.ctx, job.Job{Language: "python", Code: "1"})
		if err == nil && !result.Success {
			err = fmt.Errorf("the cell failed: %s", result.Message)
		}
		return err
	}
	return []side{
		{name: "runCode", run: func() (sample, error) { return timed(func() error { return box.cell("1", "1") }) }},
		{name: "Session.Run", addsAtMost: 2 * time.Millisecond, run: func() (sample, error) { return timed(cell) }},
	}, nil
}

// servedTransfer gives as memory what a gigabyte up and down adds to the peaks of the server and the supervisor.
func servedTransfer(l *lab) ([]side, error) {
	const size = 1e9
	s, err := l.serve()
	if err != nil {
		return nil, err
	}
	box, err := s.create()
	if err != nil {
		return nil, err
	}
	infos, err := session.List(sandbox.Options{Home: l.Dir})
	if err != nil {
		return nil, err
	}
	both := func(field string) int64 { return statusBytes(s.pid, field) + statusBytes(infos[0].PID, field) }
	before := both("VmRSS:")
	transfer := func() error {
		sent, received := crc32.NewIEEE(), crc32.NewIEEE()
		content := io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), size), sent)
		err := cmp.Or(
			box.inside("49983", "POST /files?path=large", "application/octet-stream", content, io.Discard),
			box.inside("49983", "GET /files?path=large", "", nil, received),
		)
		if err == nil && sent.Sum32() != received.Sum32() {
			err = fmt.Errorf("the checksums differ: %x was sent, and %x came back", sent.Sum32(), received.Sum32())
		}
		return err
	}
	return []side{{name: "1 GB up and down", maxMemory: 50e6, run: func() (sample, error) {
		took, err := timed(transfer)
		took.memory = both("VmHWM:") - before
		return took, err
	}}}, nil
}

func statusBytes(pid int, field string) (kilobytes int64) {
	_, after, _ := strings.Cut(strings.Join(contents(fmt.Sprintf("/proc/%d/status", pid)), ""), field)
	_, _ = fmt.Sscan(after, &kilobytes)
	return kilobytes << 10
}

// servedCrowd makes 100 sandboxes at once, then uses them all at once, and then kills them. Any error fails it.
func servedCrowd(l *lab) ([]side, error) {
	s, err := l.serve()
	boxes := make([]e2bSandbox, 100)
	each := func(do func(*e2bSandbox) error) error {
		var all errgroup.Group
		for i := range boxes {
			all.Go(func() error { return do(&boxes[i]) })
		}
		return all.Wait()
	}
	use := func(b *e2bSandbox) error {
		return cmp.Or(
			b.expect("own", "49983", "POST /files?path=own", "application/octet-stream", b.SandboxID),
			b.command("grep -x "+b.SandboxID+" own"), b.cell("open('own').read()", b.SandboxID),
		)
	}
	crowd := func() error {
		if err := each(func(b *e2bSandbox) (err error) { *b, err = s.create(); return err }); err != nil {
			return err
		}
		return cmp.Or(each(use), each((*e2bSandbox).kill))
	}
	return []side{{name: "100 sandboxes", note: "no error", run: func() (sample, error) {
		took, err := timed(crowd)
		took.memory = statusBytes(s.pid, "VmHWM:")
		return took, err
	}}}, err
}
