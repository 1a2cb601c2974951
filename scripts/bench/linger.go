package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

func init() {
	register(
		benchmark{name: "linger-in-a-row", rounds: 21, prepare: lingering{calls: 10}.sides},
		benchmark{name: "linger-after-a-pause", rounds: 60, prepare: lingering{calls: 1, pause: 50 * time.Millisecond}.sides},
	)
}

// lingering is "hutch run hello.py" with a pool. After a pause the next sandbox is ready, and in a row it may not be.
type lingering struct {
	calls int
	pause time.Duration
}

func (g lingering) sides(l *lab) ([]side, error) {
	p, err := l.peers("python")
	if err != nil {
		return nil, err
	}
	if err := l.write("hello.py", "print('hello')\n"); err != nil {
		return nil, err
	}
	l.atEnd(func() error { return l.Command(context.WithoutCancel(l.ctx), "pool", "stop").Run() })
	warm := func() *exec.Cmd { return l.hutch("run", "--linger", "5m", "hello.py") }
	// One call leaves the pool, one makes its template, and from the next on sandboxes are made ahead.
	if _, err := measure(warm(), warm(), warm()); err != nil {
		return nil, err
	}
	return []side{
		{name: "hutch run --linger", run: g.each(warm), note: "CPU time and memory are the caller's alone"},
		{name: "no sandbox", atMost: 1, run: g.each(func() *exec.Cmd { return p.noSandbox("python3", "hello.py") })},
		{name: "hutch run", run: g.each(func() *exec.Cmd { return l.hutch("run", "hello.py") })},
	}, nil
}

// each gives the mean cost of a call.
func (g lingering) each(command func() *exec.Cmd) func() (sample, error) {
	return func() (sample, error) {
		var printed strings.Builder
		commands := make([]*exec.Cmd, g.calls)
		for i := range commands {
			commands[i] = command()
			commands[i].Stdout = &printed
		}
		time.Sleep(g.pause)
		s, err := measure(commands...)
		if err == nil && printed.String() != strings.Repeat("hello\n", g.calls) {
			err = fmt.Errorf("it printed %q", &printed)
		}
		s.wall, s.cpu = s.wall/time.Duration(g.calls), s.cpu/time.Duration(g.calls)
		return s, err
	}
}
