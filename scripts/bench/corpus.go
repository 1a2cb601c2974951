package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

var corpusFile = flag.String("corpus", "", "run the programs in this `file` of Jobs, one a line, in place of the benchmarks' own")

//go:embed testdata
var ownPrograms embed.FS

// ownCorpusSize is that of HumanEval, so that a batch's start-up weighs the same with and without a corpus.
const ownCorpusSize = 164

// corpus returns the given corpus's programs in a language or, if it has none, the benchmarks' own.
func corpus(language, extension string) ([]job.Job, error) {
	var jobs []job.Job
	if *corpusFile != "" {
		data, err := os.ReadFile(*corpusFile)
		if err != nil {
			return nil, err
		}
		for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
			var j job.Job
			if err := decoder.Decode(&j); err != nil {
				return nil, fmt.Errorf("read %s: %w", *corpusFile, err)
			}
			if j.Language == language {
				jobs = append(jobs, j)
			}
		}
	}
	if len(jobs) > 0 {
		return jobs, nil
	}
	return variations(language, extension, ownCorpusSize)
}

// variations returns count programs, made by changing the SIZE of those in testdata that have the extension.
func variations(language, extension string, count int) ([]job.Job, error) {
	paths, err := fs.Glob(ownPrograms, "testdata/*"+extension)
	if err != nil {
		return nil, err
	}
	jobs := make([]job.Job, count)
	for i := range jobs {
		code, err := ownPrograms.ReadFile(paths[i%len(paths)])
		if err != nil {
			return nil, err
		}
		jobs[i] = job.Job{ID: fmt.Sprint(i), Language: language, Code: strings.Replace(string(code), "SIZE = 10", fmt.Sprint("SIZE = ", 10+i), 1)}
	}
	return jobs, nil
}

// writeJobs makes a file of Jobs, one a line, below Work.
func (l *lab) writeJobs(name string, jobs []job.Job) error {
	var lines strings.Builder
	encoder := json.NewEncoder(&lines)
	for _, j := range jobs {
		if err := encoder.Encode(j); err != nil {
			return err
		}
	}
	return l.write(name, lines.String())
}
