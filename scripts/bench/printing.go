package main

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/hutch/hutch/runtime/job"
)

func init() { register(benchmark{name: "case-printing", rounds: 9, prepare: casePrinting}) }

// casePrinting has each side compare the whole output, as a judge does.
func casePrinting(l *lab) ([]side, error) {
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
		{name: "hutch batch, one case", run: func() (sample, error) { return l.batch("job.jsonl", 1) }},
		{name: "no sandbox", atMost: 1.3, run: noSandbox},
	}, errors.Join(l.write("main.py", code), l.writeJobs("job.jsonl", []job.Job{judged}))
}
