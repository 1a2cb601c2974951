package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/hutch/hutch/runtime/job"
)

// batchWidth is how many programs every side runs at a time.
const batchWidth = 2

const trueJob = `{"command": ["true"]}` + "\n"

func init() {
	python := workload{image: "python", program: "python3", extension: ".py", atMost: 0.7}
	javascript := workload{image: "javascript", program: "node", extension: ".js", atMost: 0.9}
	pandas := workload{image: "python-data", program: "python3", extension: ".py", atMost: 0.15, flags: []string{"--preload", "pandas"}}
	python.jobs = func() ([]job.Job, error) { return corpus("python", ".py") }
	javascript.jobs = func() ([]job.Job, error) { return corpus("javascript", ".js") }
	pandas.jobs = func() ([]job.Job, error) { return variations("python", ".pandas", 100) }
	register(
		benchmark{name: "batch-python", rounds: 11, prepare: python.sides},
		benchmark{name: "batch-javascript", rounds: 11, prepare: javascript.sides},
		benchmark{name: "batch-pandas", rounds: 1, prepare: pandas.sides},
		benchmark{name: "warm-start", rounds: 20, prepare: warmStart},
	)
}

// workload is many small programs, which hutch runs as one batch and each peer one by one.
type workload struct {
	image, program, extension string
	jobs                      func() ([]job.Job, error)
	flags                     []string
	// atMost is the target against no sandbox.
	atMost float64
}

func (w workload) sides(l *lab) ([]side, error) {
	jobs, err := w.jobs()
	if err != nil {
		return nil, err
	}
	p, err := l.peers(w.image)
	if err != nil {
		return nil, err
	}
	file := func(i int) string { return fmt.Sprint("program", i, w.extension) }
	for i := range jobs {
		jobs[i].Image = w.image
		if err := l.write(file(i), jobs[i].Code); err != nil {
			return nil, err
		}
	}
	each := func(peer func(...string) *exec.Cmd) func() (sample, error) {
		return func() (sample, error) {
			return inParallel(batchWidth, len(jobs), func(i int) *exec.Cmd { return peer(w.program, file(i)) })
		}
	}
	sides := []side{
		{name: fmt.Sprintf("hutch batch, %d jobs", len(jobs)), run: func() (sample, error) { return l.batch("jobs.jsonl", len(jobs), w.flags...) }},
		{name: "no sandbox", atMost: w.atMost, run: each(p.noSandbox)},
		{name: "bubblewrap", run: each(p.bubblewrap)},
		{name: "runc", run: each(p.runc)},
		{name: "runsc", run: each(p.runsc)},
	}
	judge, err := p.goJudge()
	if judge != nil {
		sides = append(sides, side{name: "go-judge", run: func() (sample, error) {
			return sideBySide(batchWidth, len(jobs), func(i int) (sample, error) {
				return sample{}, judge.run(map[string]string{file(i): jobs[i].Code}, w.program, file(i))
			})
		}})
	}
	return sides, errors.Join(err, l.writeJobs("jobs.jsonl", jobs))
}

// batch measures a whole "hutch batch" on a file of count Jobs, each of which must pass.
func (l *lab) batch(file string, count int, flags ...string) (sample, error) {
	var printed bytes.Buffer
	cmd := l.hutch(append([]string{"batch", "--parallel", fmt.Sprint(batchWidth), file}, flags...)...)
	cmd.Stdout = &printed
	s, err := measure(cmd)
	results := bufio.NewReader(&printed)
	for i := 0; i < count && err == nil; i++ {
		_, err = nextPassed(results)
	}
	return s, err
}

// nextPassed reads a Result and returns its index. JavaScript's console.assert only prints, so stderr must be empty.
func nextPassed(results *bufio.Reader) (index int, err error) {
	line, err := results.ReadBytes('\n')
	if err != nil {
		return 0, fmt.Errorf("read a Result: %w", err)
	}
	var result struct {
		Index  int
		Status job.Status
		Stderr string
	}
	if err := json.Unmarshal(line, &result); err != nil || result.Status != job.OK || result.Stderr != "" {
		return 0, fmt.Errorf("a job did not pass: %.1000s", line)
	}
	return result.Index, nil
}

// openBatch is a "hutch batch" that runs until the benchmark ends.
type openBatch struct {
	pid     int
	jobs    io.Writer
	results *bufio.Reader
}

func (l *lab) openBatch(flags ...string) (*openBatch, error) {
	cmd := l.hutch(append([]string{"batch"}, flags...)...)
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr, cmd.Start()); err != nil {
		return nil, err
	}
	l.atEnd(func() error { return errors.Join(stdin.Close(), stdout.Close(), cmd.Wait()) })
	return &openBatch{cmd.Process.Pid, stdin, bufio.NewReader(stdout)}, nil
}

// warmStart times jobs that follow each other with no pause, so that work which hutch puts off still counts.
func warmStart(l *lab) ([]side, error) {
	p, err := l.peers("base")
	if err != nil {
		return nil, err
	}
	b, err := l.openBatch()
	if err != nil {
		return nil, err
	}
	perJob := func(one func() error) func() (sample, error) {
		const inARow = 25
		return func() (sample, error) {
			var all sample
			for range inARow {
				s, err := timed(one)
				if err != nil {
					return all, err
				}
				all.wall, all.parts = all.wall+s.wall/inARow, append(all.parts, s.wall)
			}
			return all, nil
		}
	}
	sides := []side{
		{name: "true in an open batch", run: perJob(func() error {
			if _, err := io.WriteString(b.jobs, trueJob); err != nil {
				return err
			}
			_, err := nextPassed(b.results)
			return err
		})},
		{name: "bubblewrap", atMost: 0.5, run: perJob(func() error { return p.bubblewrap("true").Run() })},
		{name: "no sandbox", run: perJob(func() error { return p.noSandbox("true").Run() })},
	}
	judge, err := p.goJudge()
	if judge != nil {
		sides = append(sides, side{name: "go-judge", run: perJob(func() error { return judge.run(nil, "true") })})
	}
	return sides, err
}
