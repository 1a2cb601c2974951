package main

import (
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var enduranceJobs = flag.Int("jobs", 50_000, "the number of jobs in the benchmark \"endurance\"")

// They share an image, so that every template is there from the start.
var enduranceLines = [...]string{`{"image": "python", "command": ["true"]}`, `{"language": "python", "code": "open('a', 'w').write('b')"}`}

func init() { register(benchmark{name: "endurance", rounds: 1, prepare: endurance}) }

// holdings is what a batch holds at one moment.
type holdings struct {
	memory               int64
	descriptors, cgroups int
}

// tenth is a part of a long batch: how long it took, and what the batch held once it was done and idle.
type tenth struct {
	wall time.Duration
	holdings
}

// endurance runs one long batch, and compares its last tenth with its first. All the work is done before it returns.
func endurance(l *lab) ([]side, error) {
	b, err := l.openBatch("--parallel", fmt.Sprint(batchWidth))
	if err != nil {
		return nil, err
	}
	var tenths [10]tenth
	size := *enduranceJobs / len(tenths)
	for i := range tenths {
		began := time.Now()
		if err := b.runEachOnce(i*size, size); err != nil {
			return nil, err
		}
		tenths[i].wall = time.Since(began)
		time.Sleep(time.Second) // Sandboxes are torn down after their Results are out.
		if tenths[i].holdings, err = l.holdingsOf(b.pid); err != nil {
			return nil, err
		}
	}
	first, last := tenths[0], tenths[len(tenths)-1]
	if last.descriptors > first.descriptors || last.cgroups > first.cgroups {
		return nil, fmt.Errorf("the batch held %+v after its first tenth, and %+v after its last", first.holdings, last.holdings)
	}
	recorded := func(name string, t tenth) side {
		return side{
			name: fmt.Sprintf("%s %d jobs", name, size), note: fmt.Sprintf("%d descriptors, %d cgroups", t.descriptors, t.cgroups),
			run: func() (sample, error) { return sample{wall: t.wall, memory: t.memory}, nil },
		}
	}
	sides := []side{recorded("last", last), recorded("first", first)}
	// Both margins are for noise: in the clock, and in when Go's collector last ran.
	sides[0].maxMemory, sides[1].atMost = first.memory*5/4, 1.1
	return sides, nil
}

// runEachOnce sends count jobs, commands and Python in turn, and fails if a Result is lost or repeated.
func (b *openBatch) runEachOnce(firstIndex, count int) error {
	sent := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < count && err == nil; i++ {
			_, err = io.WriteString(b.jobs, enduranceLines[i%2]+"\n")
		}
		sent <- err
	}()
	seen := make([]bool, count)
	for range count {
		index, err := nextPassed(b.results)
		if err != nil {
			return err
		}
		if index -= firstIndex; index < 0 || index >= count || seen[index] {
			return fmt.Errorf("the Result with index %d is not one that was due", firstIndex+index)
		}
		seen[index] = true
	}
	return <-sent
}

func (l *lab) holdingsOf(pid int) (h holdings, err error) {
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return h, err
	}
	h.descriptors = len(descriptors)
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return h, err
	}
	var size, resident int64
	if _, err := fmt.Sscan(string(statm), &size, &resident); err != nil {
		return h, err
	}
	h.memory = resident * int64(os.Getpagesize())

	// A sandbox's groups are named after its folder. The only errors of the walk are groups that go meanwhile.
	sandboxes, err := os.ReadDir(filepath.Join(l.Dir, "run"))
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, _ error) error {
		ours := func(sandbox fs.DirEntry) bool { return strings.Contains(path, "hutch-"+sandbox.Name()) }
		if entry != nil && entry.IsDir() && slices.ContainsFunc(sandboxes, ours) {
			h.cgroups++
		}
		return nil
	})
	return h, err
}
