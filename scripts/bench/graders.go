package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hutch/hutch/runtime/job"
)

var crowdRequests = flag.Int("requests", 20_000, "the number of requests in the benchmark \"graders-crowd\"")

// verlClients is how many requests verl has under way.
const verlClients = 256

func init() {
	register(
		benchmark{name: "graders-python", prepare: gradedCorpus},
		benchmark{name: "graders-one-source", rounds: 9, prepare: gradedSource},
		benchmark{name: "graders-crowd", rounds: 1, prepare: gradedCrowd},
	)
}

// grader calls a server's /run_code.
type grader struct{ *e2bServer }

func (l *lab) grader() (grader, error) {
	s, err := l.serve("--parallel", fmt.Sprint(batchWidth))
	if err == nil {
		s.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: verlClients}}
	}
	return grader{s}, err
}

// graded is a request, and what its answer must say.
type graded struct {
	request        map[string]any
	status, stdout string
	// anyOutput leaves stdout unchecked.
	anyOutput bool
}

func (g grader) run(ctx context.Context, want graded) error {
	body, _ := json.Marshal(want.request) // It holds only text and numbers.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.url+"/key/"+g.key+"/run_code", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := g.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	var got struct {
		Status string
		Run    struct{ Status, Stdout string } `json:"run_result"`
	}
	if json.Unmarshal(body, &got) != nil || got.Status+" "+got.Run.Status != want.status || !want.anyOutput && got.Run.Stdout != want.stdout {
		return fmt.Errorf("want %s with %q, got %s: %.500s", want.status, want.stdout, response.Status, body)
	}
	return nil
}

// asVerl times count calls, with as many under way as verl has.
func asVerl(count int, call func(i int) error) (sample, error) {
	return timed(func() error {
		var clients errgroup.Group
		clients.SetLimit(verlClients)
		for i := range count {
			clients.Go(func() error { return call(i) })
		}
		return clients.Wait()
	})
}

func gradedCorpus(l *lab) ([]side, error) {
	jobs, err := corpus("python", ".py")
	if err = errors.Join(err, l.writeJobs("jobs.jsonl", jobs)); err != nil {
		return nil, err
	}
	g, err := l.grader()
	one := func(i int) error {
		return g.run(l.ctx, graded{request: map[string]any{"language": "python", "code": jobs[i].Code, "memory_limit_MB": 1024}, status: "Success Finished", anyOutput: true})
	}
	return []side{
		{name: fmt.Sprintf("%d requests", len(jobs)), run: func() (sample, error) { return asVerl(len(jobs), one) }},
		{name: "hutch batch", atMost: 1.1, run: func() (sample, error) { return l.batch("jobs.jsonl", len(jobs)) }},
	}, err
}

// gradedSource gives each side a new source in each round, so that both compile once.
func gradedSource(l *lab) ([]side, error) {
	const count = 50
	g, err := l.grader()
	if err != nil {
		return nil, err
	}
	b, err := l.openBatch()
	sources := 0
	next := func() string { sources++; return fmt.Sprintln(addingProgram, "//", sources) }
	requests := func() (sample, error) {
		code := next()
		return asVerl(count, func(i int) error {
			return g.run(l.ctx, graded{request: map[string]any{"language": "cpp", "code": code, "stdin": fmt.Sprintln(i, 7)}, status: "Success Finished", stdout: fmt.Sprintln(i + 7)})
		})
	}
	cases := func() (sample, error) {
		j := job.Job{Language: "cpp", Code: next(), CompileArgs: []string{"-std=c++17"}}
		for i := range count {
			j.Cases = append(j.Cases, job.Case{Stdin: fmt.Sprintln(i, 7), ExpectedStdout: new(fmt.Sprintln(i + 7))})
		}
		return timed(func() error {
			if err := json.NewEncoder(b.jobs).Encode(j); err != nil {
				return err
			}
			_, err := nextPassed(b.results)
			return err
		})
	}
	return []side{{name: "50 requests, one source", run: requests}, {name: "50 cases in an open batch", atMost: 1.5, run: cases}}, err
}

// crowdRequest makes one request in ten a hog, a sleeper or a leaver. Each of the others has an answer of its own.
func (g grader) crowdRequest(i int) error {
	python := func(code string, seconds float64) map[string]any {
		return map[string]any{"language": "python", "code": code, "stdin": fmt.Sprint(i), "run_timeout": seconds, "memory_limit_MB": 64}
	}
	const sleep = "import time; time.sleep(60)"
	switch i % 30 {
	case 0:
		return g.run(g.lab.ctx, graded{request: python("x = b'x' * (1 << 30)", 60), status: "Failed Finished"})
	case 10:
		return g.run(g.lab.ctx, graded{request: python(sleep, 0.05), status: "Failed TimeLimitExceeded"})
	case 20:
		// Most leave the queue, and those who are still there when their turn comes leave a job that runs.
		ctx, leave := context.WithTimeout(g.lab.ctx, time.Duration(i%1000)*time.Millisecond)
		defer leave()
		if err := g.run(ctx, graded{request: python(sleep, 60)}); ctx.Err() == nil {
			return fmt.Errorf("a leaver was answered: %w", err)
		}
		return nil
	}
	return g.run(g.lab.ctx, graded{request: python("print(int(input()) * 3)", 60), status: "Success Finished", stdout: fmt.Sprintln(3 * i)})
}

// gradedCrowd compares what the server holds after the last tenth of the requests with that after the first.
func gradedCrowd(l *lab) ([]side, error) {
	g, err := l.grader()
	if err != nil {
		return nil, err
	}
	var tenths [10]tenth
	size := *crowdRequests / len(tenths)
	for n := range tenths {
		took, err := asVerl(size, func(i int) error { return g.crowdRequest(n*size + i) })
		if err != nil {
			return nil, err
		}
		g.client.CloseIdleConnections()
		time.Sleep(time.Second) // Sandboxes are torn down after their answers are out.
		if tenths[n].holdings, err = l.holdingsOf(g.pid); err != nil {
			return nil, err
		}
		tenths[n].wall = took.wall
	}
	var metrics strings.Builder
	first, last := tenths[0], tenths[len(tenths)-1]
	if err := g.call("GET /metrics", nil, &metrics, "Authorization", g.key); err != nil || !strings.Contains(metrics.String(), "\nhutch_jobs_pending 0\n") {
		return nil, errors.Join(err, errors.New("jobs have outlived their clients"))
	} else if last.descriptors > first.descriptors || last.cgroups > first.cgroups {
		return nil, fmt.Errorf("the server held %+v after the first tenth, and %+v after the last", first.holdings, last.holdings)
	}
	recorded := func(name string, t tenth, maxMemory int64) side {
		return side{
			name: fmt.Sprintf("%s %d requests", name, size), note: fmt.Sprintf("%d descriptors, %d cgroups", t.descriptors, t.cgroups), maxMemory: maxMemory,
			run: func() (sample, error) { return sample{wall: t.wall, memory: t.memory}, nil },
		}
	}
	// The margin is for when Go's collector last ran.
	return []side{recorded("last", last, first.memory*5/4), recorded("first", first, 0)}, nil
}
