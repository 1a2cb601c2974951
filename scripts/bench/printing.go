package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hutch/hutch/runtime/job"
)

func init() {
	register(
		benchmark{name: "case-printing", rounds: 9, prepare: func(l *lab) ([]side, error) {
			b, err := l.openBatch()
			if err != nil {
				return nil, err
			}
			return casePrinting(l, side{name: "a case in an open batch", run: func() (sample, error) { return b.timeFile(filepath.Join(l.Work, "job.jsonl")) }})
		}},
		benchmark{name: "case-printing-cold", rounds: 9, prepare: func(l *lab) ([]side, error) {
			return casePrinting(l, side{name: "hutch batch, one case", run: func() (sample, error) { return l.batch("job.jsonl", 1) }})
		}},
	)
}

// timeFile times one Job from its first byte to the last of its Result.
func (b *openBatch) timeFile(path string) (sample, error) {
	line, err := os.ReadFile(path)
	if err != nil {
		return sample{}, err
	}
	s, err := timed(func() (err error) {
		if _, err = b.jobs.Write(line); err == nil {
			line, err = b.results.ReadBytes('\n')
		}
		return err
	})
	if err == nil {
		_, err = nextPassed(bufio.NewReader(bytes.NewReader(line)))
	}
	return s, err
}

// casePrinting writes job.jsonl. hutch's time includes reading the expected output and returning the printed one.
func casePrinting(l *lab, hutch side) ([]side, error) {
	const lines = 2_000_000
	p, err := l.peers("python")
	if err != nil {
		return nil, err
	}
	var output []byte
	for i := range lines {
		output = fmt.Appendln(output, i%1000)
	}
	code, expected := fmt.Sprintf("for i in range(%d): print(i %% 1000)\n", lines), string(output)
	judged := job.Job{Language: "python", Code: code, Cases: []job.Case{{ExpectedStdout: &expected}}}
	noSandbox := func() (sample, error) {
		var printed bytes.Buffer
		cmd := p.noSandbox("python3", "main.py")
		cmd.Stdout = &printed
		s, err := measure(cmd)
		if err == nil && !bytes.Equal(printed.Bytes(), output) {
			err = errors.New("the program printed something else")
		}
		return s, err
	}
	return []side{
		hutch,
		{name: "no sandbox", atMost: 1.3, run: noSandbox},
	}, errors.Join(l.write("main.py", code), l.writeJobs("job.jsonl", []job.Job{judged}))
}
