package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

const (
	addingProgram = `#include <cstdio>
int main() { long a, b; std::scanf("%ld %ld", &a, &b); std::printf("%ld\n", a + b); }`
	answeringProgram = `#include <stdio.h>
int main(void) { for (long n; scanf("%ld", &n) == 1 && n >= 0; fflush(stdout)) printf("%ld\n", n + 1); }`
	askingProgram = `#include <stdio.h>
int main(void) {
	for (long n = 0, reply; n < 100000; n++)
		if (printf("%ld\n", n), fflush(stdout), scanf("%ld", &reply) != 1 || reply != n + 1) return 1;
	puts("-1");
}`
)

func init() {
	register(
		benchmark{name: "judge-large-case", rounds: 3, prepare: largeCase},
		benchmark{name: "judge-dialogue", rounds: 9, prepare: func(l *lab) ([]side, error) {
			b, err := l.openBatch()
			if err != nil {
				return nil, err
			}
			return dialogue(l, side{name: "a case in an open batch", run: func() (sample, error) { return b.timeFile(filepath.Join(l.Work, "job.jsonl")) }}, "answer")
		}},
		benchmark{name: "judge-dialogue-cold", rounds: 9, prepare: func(l *lab) ([]side, error) {
			return dialogue(l, side{name: "hutch batch, one case", run: func() (sample, error) { return l.batch("job.jsonl", 1) }}, "answer", "ask")
		}},
		benchmark{name: "judge-small-cases", rounds: 7, prepare: smallCases},
	)
}

// largeCase holds hutch's memory, with 200 MB in and out, to 50 MB above that with one line.
func largeCase(l *lab) ([]side, error) {
	const line, size, allowance = "123456789 987654321\n", 200e6, 50e6
	err := errors.Join(l.write("small/1.in", line), l.write("small/1.ans", line), l.write("large/1.in", ""), l.write("check.sh", `cmp "$2" "$3"`))
	file, openErr := os.Create(filepath.Join(l.Work, "large/1.in"))
	if err = errors.Join(err, openErr); err != nil {
		return nil, err
	}
	// Not all at once, since a child's peak memory starts at its parent's.
	text := bufio.NewWriter(file)
	for range size / len(line) {
		_, _ = text.WriteString(line) // Flush has the error.
	}
	if err := errors.Join(text.Flush(), file.Close(), os.Link(file.Name(), filepath.Join(l.Work, "large/1.ans"))); err != nil {
		return nil, err
	}
	judged := func(cases string, flags ...string) func() (sample, error) {
		return func() (sample, error) {
			return measure(l.hutch(append(append([]string{"exec", "--cases", cases}, flags...), "cat")...))
		}
	}
	small, err := judged("small")()
	if err != nil {
		return nil, err
	}
	return []side{
		{name: "200 MB, compared", maxMemory: small.memory + allowance, run: judged("large")},
		{name: "200 MB, with a checker", maxMemory: small.memory + allowance, run: judged("large", "--checker", "check.sh")},
		{name: "200 MB, as JSON", maxMemory: small.memory + allowance, run: judged("large", "--json")},
		{name: "one line", run: judged("small")},
	}, nil
}

// dialogue writes job.jsonl, which has 100,000 exchanges. Each round, the peer compiles the programs that hutch must.
func dialogue(l *lab, hutch side, compiled ...string) ([]side, error) {
	p, err := l.peers("c")
	if err != nil {
		return nil, err
	}
	compile := func(names []string) (sample, error) {
		var commands []*exec.Cmd
		for _, name := range names {
			commands = append(commands, p.noSandbox("gcc", "-O2", "-pipe", "-o", name, name+".c"))
		}
		return measure(commands...)
	}
	plainPipes := func() (sample, error) {
		built, err := compile(compiled)
		if err != nil {
			return built, err
		}
		ask, answer := p.noSandbox("./ask"), p.noSandbox("./answer")
		talked, err := talk(ask, answer)
		if err != nil {
			return talked, err
		}
		for _, state := range []*os.ProcessState{ask.ProcessState, answer.ProcessState} {
			talked.cpu += state.UserTime() + state.SystemTime()
		}
		return sample{wall: built.wall + talked.wall, cpu: built.cpu + talked.cpu}, nil
	}
	judged := job.Job{Language: "c", Code: answeringProgram, Cases: []job.Case{{}}, Interactor: &job.Program{Language: "c", Code: askingProgram}}
	if err = errors.Join(l.write("ask.c", askingProgram), l.write("answer.c", answeringProgram), l.writeJobs("job.jsonl", []job.Job{judged})); err == nil {
		_, err = compile([]string{"ask"})
	}
	return []side{hutch, {name: "plain pipes", atMost: 1.3, run: plainPipes}}, err
}

// talk joins the stdout of each command to the other's stdin.
func talk(a, b *exec.Cmd) (_ sample, err error) {
	if a.Stdin, err = b.StdoutPipe(); err != nil {
		return sample{}, err
	}
	if b.Stdin, err = a.StdoutPipe(); err != nil {
		return sample{}, err
	}
	return timed(func() error { return errors.Join(a.Start(), b.Start(), a.Wait(), b.Wait()) })
}

// smallCases has each side compile once, and then run and compare one case after another.
func smallCases(l *lab) ([]side, error) {
	const count = 200
	p, err := l.peers("c")
	if err != nil {
		return nil, err
	}
	input, answer := func(i int) string { return fmt.Sprintln(i, 7) }, func(i int) string { return fmt.Sprintln(i + 7) }
	err = l.write("add.cpp", addingProgram)
	for i := range count {
		err = errors.Join(err, l.write(fmt.Sprint("tests/", i, ".in"), input(i)), l.write(fmt.Sprint("tests/", i, ".ans"), answer(i)))
	}
	each := func(peer func(...string) *exec.Cmd) func() (sample, error) {
		return func() (sample, error) {
			commands, printed := []*exec.Cmd{p.noSandbox("g++", "-std=gnu++20", "-O2", "-pipe", "-o", "add", "add.cpp")}, make([]bytes.Buffer, count)
			for i := range count {
				cmd := peer("./add")
				cmd.Stdin, cmd.Stdout, commands = strings.NewReader(input(i)), &printed[i], append(commands, cmd)
			}
			s, err := measure(commands...)
			for i := 0; i < count && err == nil; i++ {
				if printed[i].String() != answer(i) {
					err = fmt.Errorf("case %d printed %q", i, &printed[i])
				}
			}
			return s, err
		}
	}
	return []side{
		{name: "hutch run, 200 C++ cases", run: func() (sample, error) { return measure(l.hutch("run", "add.cpp", "--cases", "tests")) }},
		{name: "bubblewrap", atMost: 0.8, run: each(p.bubblewrap)},
		{name: "no sandbox", run: each(p.noSandbox)},
	}, err
}
