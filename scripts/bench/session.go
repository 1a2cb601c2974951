package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

func init() {
	register(
		benchmark{name: "cell-cli", rounds: 100, prepare: cellThroughCLI},
		benchmark{name: "cell-api", rounds: 100, prepare: cellThroughAPI},
		benchmark{name: "session-exec", rounds: 100, prepare: commandInSession},
		benchmark{name: "session-unchanged-files", rounds: 11, prepare: besideUnchangedFiles("pass")},
		benchmark{name: "session-one-change", rounds: 11, prepare: besideUnchangedFiles(`print(1, file=open("50/log", "a"))`)},
		benchmark{name: "session-idle", rounds: 1, prepare: idleSession},
	)
}

// session returns the id of a Python session that lasts until the benchmark ends.
func (l *lab) session(flags ...string) (string, error) {
	var printed bytes.Buffer
	create := l.hutch(append([]string{"session", "create", "--image", "python", "--ttl", "1h"}, flags...)...)
	create.Stdout = &printed
	if _, err := measure(create); err != nil {
		return "", err
	}
	id := strings.TrimSpace(printed.String())
	l.atEnd(func() error { return l.Command(context.WithoutCancel(l.ctx), "session", "rm", id).Run() })
	return id, nil
}

// connectedSession is session, through the Go API.
func (l *lab) connectedSession(flags ...string) (*session.Session, error) {
	id, err := l.session(flags...)
	if err != nil {
		return nil, err
	}
	s, err := session.Connect(l.ctx, id, sandbox.Options{Home: l.Dir})
	if err == nil {
		l.atEnd(s.Close)
	}
	return s, err
}

func (l *lab) cellThroughCLI(id, code string) (sample, error) {
	return measure(l.hutch("run", "--session", id, "--lang", "python", "-c", code))
}

func (l *lab) besideStartingPython(own side, atMost float64) ([]side, error) {
	p, err := l.peers("python")
	return []side{own, {name: "python3 -c pass", atMost: atMost, run: func() (sample, error) { return measure(p.noSandbox("python3", "-c", "pass")) }}}, err
}

func cellThroughCLI(l *lab) ([]side, error) {
	id, err := l.session()
	if err != nil {
		return nil, err
	}
	return l.besideStartingPython(side{name: "hutch run --session", run: func() (sample, error) { return l.cellThroughCLI(id, "pass") }}, 1)
}

func cellThroughAPI(l *lab) ([]side, error) {
	s, err := l.connectedSession()
	if err != nil {
		return nil, err
	}
	cell := func() error {
		result, err := s.Run(l.ctx, job.Job{Language: "python", Code: "pass"})
		if err == nil && !result.Success {
			err = fmt.Errorf("the cell failed: %s", result.Message)
		}
		return err
	}
	return l.besideStartingPython(side{name: "Session.Run", run: func() (sample, error) { return timed(cell) }}, 0.25)
}

func commandInSession(l *lab) ([]side, error) {
	id, err := l.session()
	return []side{
		{name: "hutch exec --session", run: func() (sample, error) { return measure(l.hutch("exec", "--session", id, "--", "true")) }},
		{name: "the same, cold", atMost: 0.3, run: func() (sample, error) { return measure(l.hutch("exec", "--image", "python", "--", "true")) }},
	}, err
}

// besideUnchangedFiles runs a cell in a working directory with 100,000 files that it leaves alone.
func besideUnchangedFiles(code string) func(*lab) ([]side, error) {
	const makeFiles = `touch stamp; for d in $(seq 100); do mkdir $d; (cd $d; seq 1000 | split -a 3 -l 1); done; touch stamp`
	return func(l *lab) ([]side, error) {
		id, err := l.session("--setup", makeFiles, "--memory", "2g")
		if err != nil {
			return nil, err
		}
		_, err = measure(l.host("sh", "-ec", makeFiles))
		return []side{
			{name: "a step, 100,000 files", run: func() (sample, error) { return l.cellThroughCLI(id, code) }},
			{name: "find -newer", atMost: 0.7, run: func() (sample, error) { return measure(l.host("find", ".", "-newer", "stamp")) }},
		}, err
	}
}

// idleSession watches the supervisor and the guest, which are all that a session has beside its interpreter.
func idleSession(l *lab) ([]side, error) {
	s, err := l.connectedSession()
	if err != nil {
		return nil, err
	}
	info, err := s.Info()
	if err != nil {
		return nil, err
	}
	idle := func() (sample, error) {
		const settle, watch = 2 * time.Second, 10 * time.Second
		if _, err := l.cellThroughCLI(s.ID(), "pass"); err != nil {
			return sample{}, err
		}
		time.Sleep(settle)
		before := usageWithChildren(info.PID)
		time.Sleep(watch)
		after := usageWithChildren(info.PID)
		if used := after.cpu - before.cpu; used > time.Millisecond {
			return sample{}, fmt.Errorf("an idle session used %v of CPU time in %v", used, watch)
		}
		return sample{wall: watch, cpu: after.cpu - before.cpu, memory: after.memory}, nil
	}
	return []side{{name: "supervisor and guest", maxMemory: 12e6, run: idle}}, nil
}

// usageWithChildren returns the CPU time so far and the proportional set size.
func usageWithChildren(supervisor int) (total sample) {
	pids := []string{fmt.Sprint(supervisor)}
	for _, children := range contents(fmt.Sprintf("/proc/%d/task/*/children", supervisor)) {
		pids = append(pids, strings.Fields(children)...)
	}
	for _, pid := range pids {
		for _, counters := range contents("/proc/" + pid + "/task/*/schedstat") {
			var nanoseconds int64
			_, _ = fmt.Sscan(counters, &nanoseconds)
			total.cpu += time.Duration(nanoseconds)
		}
		for _, rollup := range contents("/proc/" + pid + "/smaps_rollup") {
			var kilobytes int64
			_, after, _ := strings.Cut(rollup, "\nPss:")
			_, _ = fmt.Sscan(after, &kilobytes)
			total.memory += kilobytes << 10
		}
	}
	return total
}

// contents returns what the files that match a pattern hold.
func contents(pattern string) (texts []string) {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		if content, err := os.ReadFile(path); err == nil {
			texts = append(texts, string(content))
		}
	}
	return texts
}
