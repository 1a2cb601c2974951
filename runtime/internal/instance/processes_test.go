package instance_test

import (
	"io"
	"log"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/hutch/hutch/internal/testbed"
	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

func TestMain(m *testing.M) {
	container.Init()
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// Each waits for the other, so they cannot have run in turn. One then runs out of time, and the other must not.
func TestTwoProcessesRunAtOnce(t *testing.T) {
	if os.Geteuid() != 0 && os.Getenv("CI") != "true" {
		t.Skip("needs root")
	}
	home := must(testbed.NewHome())
	defer func() { must(0, home.Remove()) }()
	sandbox := must(instance.Open(instance.Spec{
		Home: home.Dir, Image: must("base", home.ShareImages()), Limits: cgroup.Limits{Memory: 64 << 20, CPUs: 1, Pids: 64}, Disk: 8 << 20, SharedLimits: true,
	}))
	filter := must(must(seccomp.Load("default", "")).Compile(seccomp.Options{}))
	// The clock starts at the first output.
	run := func(script string, wall time.Duration, stdin io.Reader) (verdict.Stop, string) {
		printed, stdout := io.Pipe()
		pipes := must(process.NewPipes(process.Streams{Limit: 100, Stdin: stdin, Stdout: stdout, Merge: true}))
		defer pipes.Close()
		tree := must(sandbox.Processes.Start(process.Spec{
			Argv: []string{"/bin/sh", "-c", script}, Env: map[string]string{"PATH": "/usr/bin"}, Workdir: "/tmp", UID: 1000, GID: 1000, Files: pipes.Inside, Filter: filter,
		}, nil))
		defer sandbox.Processes.Release(tree)
		process.CloseAll(pipes.Inside)
		must(printed.Read(make([]byte, 100)))
		defer stdout.Close()
		go func() { must(io.Copy(io.Discard, printed)) }()
		snapshot := must(tree.Wait(t.Context(), process.Clock{Wall: job.Duration(wall), CPU: job.Forever}, false))
		return snapshot.Stop, pipes.Finish(t.Context()).Stdout.Valid
	}
	var all sync.WaitGroup
	afterFirst, firstOver := io.Pipe()
	all.Go(func() {
		defer firstOver.Close()
		if stop, printed := run("touch a; until [ -e b ]; do sleep 0.01; done; echo met; sleep 600", 100*time.Millisecond, nil); stop != verdict.WallTimeStop || printed != "met\n" {
			t.Errorf("the first ended with %v and printed %q", stop, printed)
		}
	})
	all.Go(func() {
		script := "echo begun; until [ -e a ]; do sleep 0.01; done; unshare -U true 2>&-; touch b; cat; echo outlived"
		if stop, printed := run(script, time.Minute, afterFirst); stop != verdict.NotStopped || printed != "begun\noutlived\n" {
			t.Errorf("the second ended with %v and printed %q", stop, printed)
		}
	})
	for range 2 {
		all.Go(func() {
			for range 10 {
				must(0, sandbox.Processes.Frozen(func() error { return nil }))
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	all.Wait()
	if denied := sandbox.TakeDenials(); len(denied) != 1 || denied[0].Name != "unshare" || !sandbox.Processes.Idle() {
		t.Errorf("the denials are %v", denied)
	}
	if err := sandbox.Close(); err != nil {
		t.Error(err)
	}
}
