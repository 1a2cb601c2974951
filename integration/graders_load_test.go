package integration

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestGradersUnderOverload(t *testing.T) {
	s := newGradingServer(t, "--parallel", "1")
	_, unblock := s.begin("/v1/run", fields{"command": []string{"sleep", "999"}, "limits": fields{"timeout": 300}})
	eventually(t, "the only worker is taken", func() bool { return s.isRunning("sleep 999") })
	sleeper := judge0Request(judge0Bash, "sleep 999", nil)
	s.grades(201, "POST /submissions", judge0Request(judge0Bash, ":", nil), nil)
	for _, count := range []int{256, 256, 256, 254} {
		s.grades(201, "POST /submissions/batch", fields{"submissions": slices.Repeat([]fields{sleeper}, count)}, nil)
	}
	s.grades(503, "POST /submissions/batch", fields{"submissions": []fields{sleeper, sleeper}}, want{"error": "queue is full"})
	s.grades(201, "POST /submissions", sleeper, nil) // The batch has left nothing behind.
	s.grades(503, "POST /submissions", sleeper, want{"error": "queue is full"})

	// Other clients still get their share, and then the status that they try again after.
	for _, client := range []struct {
		path   string
		body   fields
		status int
	}{{"/run_code", verlRequest("bash", ":", nil), 504}, {"/api/v2/execute", pistonRequest("bash", ":", nil), 503}} {
		var leaves []func()
		for range 64 {
			_, leave := s.begin(client.path, client.body)
			leaves = append(leaves, leave)
		}
		s.awaitMetric("hutch_queue_length", 1024+64)
		s.grades(client.status, "POST "+client.path, client.body, nil)
		for _, leave := range leaves {
			leave()
		}
		s.awaitMetric("hutch_queue_length", 1024)
	}

	// This one waits for longer than it may run, hears from the server meanwhile, and then passes a thousand sleepers.
	responses, _ := s.begin("/run_code", verlRequest("bash", "echo through", fields{"run_timeout": 9}))
	response := <-responses
	if response == nil {
		t.Fatal("the server was silent")
	}
	defer response.Body.Close()
	_, err := io.ReadFull(response.Body, make([]byte, 2))
	check(t, err)
	unblock()
	if rest, _ := io.ReadAll(response.Body); !strings.Contains(string(rest), `"Success"`) || !strings.Contains(string(rest), "through") {
		t.Errorf("the answer is %q", rest)
	}
	s.awaitMetric(`hutch_jobs_total{status="cancelled"}`, 129)
	if waits := s.metric("hutch_queue_wait_seconds_count"); waits < 3 {
		t.Errorf("%d jobs waited", waits)
	}
}

func TestGradersClientThatLeavesCancelsItsJob(t *testing.T) {
	s := newGradingServer(t)
	const code = "sleep 987"
	for path, body := range map[string]fields{
		"/run_code": verlRequest("bash", code, nil), "/api/v2/execute": pistonRequest("bash", code, nil), "/submissions?wait=true": judge0Request(judge0Bash, code, nil),
	} {
		_, leave := s.begin(path, body)
		eventually(t, "the job runs", func() bool { return s.isRunning(code) })
		leave()
		s.awaitMetric("hutch_jobs_pending", 0)
	}
	s.awaitMetric(`hutch_jobs_total{status="cancelled"}`, 3)
}

func TestGradersCompileASourceOnce(t *testing.T) {
	s := newGradingServer(t, "--parallel", "4")
	// Each job puts another program in the place of its own.
	const code = `#include <cstdio>
#include <cstdlib>
#include "n.h"
int main() { int a; scanf("%d", &a); printf("%d", a + N); return system("cp /bin/false /.hutch/x && mv /.hutch/x /.hutch/main") != 0; }`
	add := func(a, n int) {
		more := fields{"stdin": fmt.Sprint(a), "files": fields{"n.h": inBase64(fmt.Sprint("#define N ", n))}}
		s.grades(200, "POST /run_code", verlRequest("cpp", code, more), want{"status": "Success", "run_result.stdout": fmt.Sprint(a + n)})
	}
	var all sync.WaitGroup
	for a := range 50 {
		all.Go(func() { add(a, 1) })
	}
	all.Wait()
	add(0, 2)
	for range 2 {
		s.grades(200, "POST /run_code", verlRequest("go", "package main\nfunc main() { println(7) }", nil), want{"run_result.stderr": "7\n"})
		s.grades(200, "POST /run_code", verlRequest("java", "class Main { public static void main(String[] a) { System.out.print(7); } }", nil), want{"run_result.stdout": "7"})
	}
	if compiled, cached := s.metric(`hutch_builds_total{cached="false"}`), s.metric(`hutch_builds_total{cached="true"}`); compiled != 4 || cached != 51 {
		t.Errorf("%d programs were compiled, and %d came from the cache", compiled, cached)
	}

	// In this language the source is its own compiler.
	const table = `{"version": 1, "languages": [{"name": "own", "extensions": [".own"], "image": "base", "compile": ["bash", "{source}"], "run": ["cat", "made"]}]}`
	check(t, os.WriteFile(s.Dir+"/languages.json", []byte(table), 0o644))
	twice := func(code, path string) (same bool) {
		first := s.grades(200, "POST /run_code", verlRequest("own", code, nil), want{path + " has": "-"})
		return first.at(path) == s.grades(200, "POST /run_code", verlRequest("own", code, nil), want{path + " has": "-"}).at(path)
	}
	if !twice("cat /proc/sys/kernel/random/uuid; false", "compile_result.stdout") {
		t.Error("a source with an error was compiled again")
	}
	if twice("cat /proc/sys/kernel/random/uuid >made", "run_result.stdout") {
		t.Error("a build that wrote to the working directory was kept")
	}
}
