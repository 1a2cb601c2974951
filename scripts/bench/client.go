package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hutch/hutch/internal/testbed"
)

func init() {
	register(
		benchmark{name: "python-map", rounds: 9, prepare: besideBatch("hutch.map", 1.1)},
		benchmark{name: "python-ray", rounds: 9, prepare: besideBatch("hutch.ray", 1.3)},
	)
}

// besideBatch compares a Python program that is running already with a whole "hutch batch" on the same jobs.
func besideBatch(way string, atMost float64) func(*lab) ([]side, error) {
	return func(l *lab) ([]side, error) {
		jobs, err := corpus("python", ".py")
		if err != nil {
			return nil, err
		}
		if err := l.writeJobs("jobs.jsonl", jobs); err != nil {
			return nil, err
		}
		once, err := l.startClient(way)
		return []side{
			{name: way, run: func() (sample, error) { return timed(once) }},
			{name: "hutch batch", atMost: atMost, run: func() (sample, error) { return l.batch("jobs.jsonl", len(jobs)) }},
		}, err
	}
}

// startClient returns a function that has the client run every job once.
func (l *lab) startClient(way string) (once func() error, _ error) {
	root, err := testbed.Repository()
	if err != nil {
		return nil, err
	}
	tools, err := exec.CommandContext(l.ctx, filepath.Join(root, "scripts/tools"), "pytest", "ray", "build", "mypy").Output()
	if err != nil {
		return nil, fmt.Errorf("fetch Ray: %w", err)
	}
	python := filepath.Join(strings.TrimSpace(string(tools)), "python")
	cmd := l.host(filepath.Join(root, "scripts/offline"), python, filepath.Join(root, "clients/python/tests/bench.py"), way, fmt.Sprint(batchWidth))
	cmd.Env = append(cmd.Env, "HUTCH_BINARY="+l.Binary, "PYTHONPATH="+filepath.Join(root, "clients/python/src"), "PYTHONDONTWRITEBYTECODE=1")
	cmd.Stderr = os.Stderr
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr, cmd.Start()); err != nil {
		return nil, err
	}
	l.atEnd(func() error { return errors.Join(stdin.Close(), cmd.Wait()) })
	answers := bufio.NewReader(stdout)
	return func() error {
		if _, err := io.WriteString(stdin, "\n"); err != nil {
			return err
		}
		if answer, _ := answers.ReadString('\n'); answer != "passed\n" {
			return fmt.Errorf("the client answered %q", answer)
		}
		return nil
	}, nil
}
