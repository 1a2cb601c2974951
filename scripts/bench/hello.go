package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/runtime/job"
)

// hello is the smallest program of a compiled language. GREETING stands for what it prints.
type hello struct {
	language, filename, code string
	// usual is how people compile and run it.
	usual string
}

func init() {
	for _, h := range []hello{
		{"c", "hello.c", "#include <stdio.h>\nint main(void) { puts(\"GREETING\"); }\n", "gcc -O2 -o build/main hello.c && build/main"},
		{
			"cpp", "hello.cpp", "#include <iostream>\nint main() { std::cout << \"GREETING\\n\"; }\n",
			"g++ -O2 -o build/main hello.cpp && build/main",
		},
		{"go", "hello.go", "package main\nimport \"fmt\"\nfunc main() { fmt.Println(\"GREETING\") }\n", "go run hello.go"},
		{
			"java", "Hello.java", "class Hello { public static void main(String[] a) { System.out.println(\"GREETING\"); } }\n",
			"javac -d build Hello.java && java -cp build Hello",
		},
	} {
		register(
			benchmark{name: "hello-cold-" + h.language, rounds: 9, prepare: h.cold},
			benchmark{name: "hello-batch-" + h.language, rounds: 9, prepare: h.inBatch},
		)
	}
}

// fresh returns a program that no cache has seen, and what it prints.
func (h hello) fresh() (code, greeting string) {
	greeting = fmt.Sprint("hello ", time.Now().UnixNano())
	return strings.Replace(h.code, "GREETING", greeting, 1), greeting
}

// measure saves a fresh program and times the commands, of which the last must print its greeting.
func (h hello) measure(l *lab, commands ...*exec.Cmd) (sample, error) {
	code, greeting := h.fresh()
	build := filepath.Join(l.Work, "build")
	if err := errors.Join(os.RemoveAll(build), os.Mkdir(build, 0o755), l.write(h.filename, code)); err != nil {
		return sample{}, err
	}
	var printed strings.Builder
	commands[len(commands)-1].Stdout = &printed
	s, err := measure(commands...)
	if err == nil && printed.String() != greeting+"\n" {
		err = fmt.Errorf("it printed %q", &printed)
	}
	return s, err
}

func (h hello) cold(l *lab) ([]side, error) {
	return h.against(l, side{name: "hutch run", run: func() (sample, error) {
		return h.measure(l, l.hutch("run", "--cpus", fmt.Sprint(runtime.NumCPU()), h.filename))
	}})
}

func (h hello) inBatch(l *lab) ([]side, error) {
	b, err := l.openBatch()
	if err != nil {
		return nil, err
	}
	return h.against(l, side{name: "in an open batch", run: func() (sample, error) {
		code, _ := h.fresh()
		return timed(func() error {
			err := json.NewEncoder(b.jobs).Encode(job.Job{Language: h.language, Code: code, Limits: job.Limits{CPUs: float64(runtime.NumCPU())}})
			if err == nil {
				_, err = nextPassed(b.results)
			}
			return err
		})
	}})
}

// against adds the peers. The target is against hutch's own commands, so that its choice of flags earns it nothing.
// Every side may use all processors.
func (h hello) against(l *lab, own side) ([]side, error) {
	table, err := languages.Load(l.Dir)
	if err != nil {
		return nil, err
	}
	language, err := table.Find(h.language)
	if err != nil {
		return nil, err
	}
	p, err := l.peers(language.Image)
	if err != nil {
		return nil, err
	}
	plan, err := language.Plan(languages.Request{
		Code: h.code, Filename: h.filename, Workdir: peerWorkdir, SourceDir: peerWorkdir, BuildDir: peerWorkdir + "/build",
		DriverDir: peerWorkdir + "/drivers",
		Exists:    func(path string) bool { _, err := os.Stat(p.root + path); return err == nil },
		Memory:    512 << 20, CPUs: float64(runtime.NumCPU()),
	})
	if err := cmp.Or(err, os.CopyFS(filepath.Join(l.Work, "drivers"), languages.Drivers())); err != nil {
		return nil, err
	}
	return []side{
		own,
		{name: "no sandbox, same commands", atMost: 1.2, run: func() (sample, error) {
			return h.measure(l, p.noSandbox(plan.Compile...), p.noSandbox(plan.Run...))
		}},
		{name: "no sandbox, usual commands", run: func() (sample, error) { return h.measure(l, p.noSandbox("sh", "-c", h.usual)) }},
	}, nil
}
