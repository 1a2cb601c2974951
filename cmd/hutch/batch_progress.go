package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/hutch/hutch/runtime/job"
)

// batchProgress counts a batch's Results by status, and shows the count on a terminal as it grows.
type batchProgress struct {
	quiet, live  bool
	began, shown time.Time

	mutex      sync.Mutex
	read, done int
	statuses   map[job.Status]int
}

func newBatchProgress(quiet bool) *batchProgress {
	// On the terminal that also gets the Results, the line would run into them.
	live := !quiet && newProgressLine(false).terminal && !term.IsTerminal(int(os.Stdout.Fd()))
	return &batchProgress{quiet: quiet, live: live, began: time.Now(), statuses: map[job.Status]int{}}
}

func (p *batchProgress) add() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.read++
}

func (p *batchProgress) count(status job.Status) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.done++
	p.statuses[status]++
	if p.live && (time.Since(p.shown) > terminalPace || p.done == p.read) {
		fmt.Fprintf(os.Stderr, "%s%.*s", eraseLine, fallbackColumn-1, p.summary())
		p.shown = time.Now()
	}
}

func (p *batchProgress) finish() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.live {
		fmt.Fprint(os.Stderr, eraseLine)
	}
	if !p.quiet {
		notify("%s", p.summary())
	}
}

func (p *batchProgress) summary() string {
	if p.done == 0 {
		return "no jobs"
	}
	var counts []string
	commonest := func(a, b job.Status) int { return cmp.Or(p.statuses[b]-p.statuses[a], cmp.Compare(a, b)) }
	for _, status := range slices.SortedFunc(maps.Keys(p.statuses), commonest) {
		counts = append(counts, fmt.Sprint(p.statuses[status], " ", status))
	}
	noun := "jobs"
	if p.done == 1 {
		noun = "job"
	}
	return fmt.Sprintf("%d %s in %.1fs: %s", p.done, noun, time.Since(p.began).Seconds(), strings.Join(counts, ", "))
}
