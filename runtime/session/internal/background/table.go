// Package background keeps a session's table of processes, with the Result and the end of the output of each. That is on
// disk, a folder for each process, so it outlives the process and the supervisor. It starts nothing itself.
package background

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hutch/hutch/runtime/job"
)

const (
	// maxRunning bounds the processes that run at once, and maxEnded those that are remembered afterwards.
	maxRunning, maxEnded = 64, 64

	formatVersion        = 1
	infoName, resultName = "process.json", "result.json"
	idPrefix             = "p"
)

type saved struct {
	Version int `json:"version"`
	job.Process
}

// Table is safe for concurrent use.
type Table struct {
	dir string

	mutex sync.Mutex
	// all is in the order of their ids, of which last is the greatest so far.
	all  []*Process
	last int
}

// Open reads the table in dir. A process that was running there has ended with lost as its Result.
func Open(dir string, lost job.Result) *Table {
	t := &Table{dir: dir}
	entries, _ := os.ReadDir(dir) // It is missing before the first process.
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return cmp.Compare(number(a.Name()), number(b.Name())) })
	for _, entry := range entries {
		p := newProcess(filepath.Join(dir, entry.Name()))
		t.last = number(entry.Name())
		var found saved
		if err := load(filepath.Join(p.dir, infoName), &found); found.Version > formatVersion {
			continue // It is a newer hutch's.
		} else if err != nil {
			_ = os.RemoveAll(p.dir) // It never started.
			continue
		}
		if p.info = found.Process; p.info.Running {
			lost.ProcessID = p.info.ID
			p.End(lost)
		} else {
			p.closeStdin()
			close(p.done)
		}
		p.output, t.all = loadTail(p.dir), append(t.all, p)
	}
	return t
}

func number(id string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(id, idPrefix))
	return n
}

func load(path string, into any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	decoder := json.NewDecoder(file)
	decoder.UseNumber()
	return decoder.Decode(into)
}

func newProcess(dir string) *Process {
	p := &Process{
		dir: dir, output: &tail{dir: dir, changed: make(chan struct{})}, done: make(chan struct{}),
		stdin: make(chan []byte), stdinEnd: make(chan struct{}), sizes: make(chan job.Terminal),
	}
	p.closeStdin = sync.OnceFunc(func() { close(p.stdinEnd) })
	return p
}

// Add makes the entry of a Job that is about to start. The caller must End it.
func (t *Table) Add(j job.Job) (*Process, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.forgetOldest(); len(t.all)-len(t.ended()) >= maxRunning {
		return nil, job.Invalid("too_many_processes", "a session runs at most %d processes at once: end one with \"hutch session signal\"", maxRunning)
	}
	t.last++
	id := idPrefix + strconv.Itoa(t.last)
	p := newProcess(filepath.Join(t.dir, id))
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return nil, err
	}
	p.info = job.Process{ID: id, Command: slices.Concat(j.Command, j.Args), TTY: !j.TTY.IsZero(), KeepStdin: j.KeepStdin || !j.TTY.IsZero()}
	if len(j.Command) == 0 {
		p.info.Command = slices.DeleteFunc(slices.Concat([]string{j.Language, cmp.Or(j.Filename, "(code)")}, j.Args), func(word string) bool { return word == "" })
	}
	t.all = append(t.all, p)
	return p, nil
}

// ended has the one that ended first at its start.
func (t *Table) ended() (ended []*Process) {
	for _, p := range t.all {
		if !p.Info().EndedAt.IsZero() {
			ended = append(ended, p)
		}
	}
	slices.SortStableFunc(ended, func(a, b *Process) int { return a.Info().EndedAt.Compare(b.Info().EndedAt) })
	return ended
}

func (t *Table) forgetOldest() {
	t.all = slices.DeleteFunc(t.all, func(p *Process) bool {
		info := p.Info()
		return info.StartedAt.IsZero() && !info.EndedAt.IsZero()
	})
	for ended := t.ended(); len(ended) > maxEnded; ended = ended[1:] {
		t.all = slices.DeleteFunc(t.all, func(p *Process) bool { return p == ended[0] })
		_ = os.RemoveAll(ended[0].dir) // It goes with the session otherwise.
	}
}

// List describes those that have started, the oldest first.
func (t *Table) List() []job.Process {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	list := []job.Process{}
	for _, p := range t.all {
		if info := p.Info(); !info.StartedAt.IsZero() {
			list = append(list, info)
		}
	}
	return list
}

// Find returns one that has started.
func (t *Table) Find(id string) (*Process, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, p := range t.all {
		if info := p.Info(); info.ID == id && !info.StartedAt.IsZero() {
			return p, nil
		}
	}
	return nil, job.Invalid("process_unknown", "the session has no process %.40q, and remembers only the last %d that ended: see \"hutch session ps\"", id, maxEnded)
}
