// Bench measures hutch beside its peers and holds each ratio to its target. It needs root.
//
//	make bench [CORPUS=jobs.jsonl] [BENCH='-quick -rounds 3 NAME...']
//
// A NAME selects the benchmarks whose names start with it. Each file of this folder registers those of one topic.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

// benchmark is one piece of work, done by hutch and by its peers.
type benchmark struct {
	name string
	// rounds is how often each side is measured, after one round to warm up. The default is 5.
	rounds int
	// prepare returns hutch's side, then its peers. Nothing that it does itself is timed.
	prepare func(*lab) ([]side, error)
}

var benchmarks []benchmark

var quick = flag.Bool("quick", false, "leave out the peers against which there is no target")

func register(b ...benchmark) { benchmarks = append(benchmarks, b...) }

// privateMountsVariable is set once the program has a mount namespace of its own.
const privateMountsVariable = "_BENCH_PRIVATE_MOUNTS"

func main() {
	rounds := flag.Int("rounds", 0, "measure this often, in place of each benchmark's own count")
	list := flag.Bool("list", false, "print the names and stop")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	chosen, err := choose(flag.Args())
	switch {
	case err != nil:
	case *list:
		for _, b := range chosen {
			fmt.Println(b.name)
		}
	case os.Geteuid() != 0:
		err = errors.New("the peers need root: run it with sudo")
	case os.Getenv(privateMountsVariable) == "":
		os.Exit(rerunWithPrivateMounts(ctx))
	default:
		err = runAll(ctx, chosen, *rounds)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// rerunWithPrivateMounts makes sure that whatever is mounted for a peer ends with the program.
func rerunWithPrivateMounts(ctx context.Context) (exitCode int) {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), privateMountsVariable+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Run(); cmd.ProcessState == nil {
		fmt.Fprintln(os.Stderr, "bench: make a mount namespace:", err)
	}
	return cmd.ProcessState.ExitCode()
}

func choose(prefixes []string) ([]benchmark, error) {
	if len(prefixes) == 0 {
		return benchmarks, nil
	}
	var chosen []benchmark
	for _, prefix := range prefixes {
		matches := slices.DeleteFunc(slices.Clone(benchmarks), func(b benchmark) bool { return !strings.HasPrefix(b.name, prefix) })
		if len(matches) == 0 {
			return nil, fmt.Errorf("no benchmark's name starts with %q: see -list", prefix)
		}
		chosen = append(chosen, matches...)
	}
	return chosen, nil
}

func runAll(ctx context.Context, chosen []benchmark, rounds int) error {
	printHeader()
	var failures []error
	for _, b := range chosen {
		b.rounds = cmp.Or(rounds, b.rounds, 5)
		if err := b.run(ctx); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", b.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures...)
}

func (b benchmark) run(ctx context.Context) (err error) {
	l, err := newLab(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	sides, err := b.prepare(l)
	if err != nil {
		return err
	}
	if *quick {
		sides = append(sides[:1], slices.DeleteFunc(sides[1:], func(s side) bool { return s.atMost == 0 && s.addsAtMost == 0 && s.maxMemory == 0 })...)
	}
	summaries, err := interleave(sides, b.rounds)
	if err != nil {
		return err
	}
	return report(b.name, summaries)
}
