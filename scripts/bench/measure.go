package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// side is one way to do a benchmark's work.
type side struct {
	name string
	// run does the work once and checks its outcome. Build it from measure, timed or inParallel.
	run func() (sample, error)
	// atMost is, on a peer, the target for hutch's time, or disk, divided by the peer's. 0 is none.
	atMost float64
	// addsAtMost is, on a peer, the target for hutch's time less the peer's. 0 is none.
	addsAtMost time.Duration
	// maxMemory is the target for this side's peak memory, in bytes. 0 is none.
	maxMemory int64
	// note ends the side's row.
	note string
}

// sample is the cost of doing the work once. What is not known is 0.
type sample struct {
	wall, cpu time.Duration
	memory    int64
	// disk is set where room is the cost that counts, in place of time.
	disk int64
	// parts are the times of single jobs, where wall is their mean.
	parts []time.Duration
}

// summary holds a side's median times and its highest use of memory and of disk.
type summary struct {
	side
	sample
	// p99 is that of the single jobs, or else of the rounds.
	p99 time.Duration
}

// interleave lets the sides take turns, and each go first in turn, so that a busy moment costs them all alike.
func interleave(sides []side, rounds int) ([]summary, error) {
	samples := make([][]sample, len(sides))
	for round := range rounds + 1 {
		for turn := range sides {
			i := (round + turn) % len(sides)
			s, err := sides[i].run()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", sides[i].name, err)
			}
			samples[i] = append(samples[i], s)
		}
	}
	summaries := make([]summary, len(sides))
	for i := range sides {
		summaries[i] = summary{sides[i], summarize(samples[i][1:]), p99(samples[i][1:])}
	}
	return summaries, nil
}

func summarize(samples []sample) sample {
	var walls, cpus []time.Duration
	var peak, disk int64
	for _, s := range samples {
		walls, cpus, peak, disk = append(walls, s.wall), append(cpus, s.cpu), max(peak, s.memory), max(disk, s.disk)
	}
	return sample{wall: median(walls), cpu: median(cpus), memory: peak, disk: disk}
}

// p99 goes by the nearest rank, and so is the longest of fewer than a hundred.
func p99(samples []sample) time.Duration {
	var times []time.Duration
	for _, s := range samples {
		if times = append(times, s.parts...); s.parts == nil {
			times = append(times, s.wall)
		}
	}
	slices.Sort(times)
	return times[(99*len(times)+99)/100-1]
}

func median(values []time.Duration) time.Duration {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// measure runs commands one after another. Each must exit with 0. CPU time and memory cover the children that a
// command waited for, and memory is that of the largest single process.
func measure(commands ...*exec.Cmd) (total sample, err error) {
	for _, cmd := range commands {
		var stderr bytes.Buffer
		if cmd.Stderr == nil {
			cmd.Stderr = &stderr
		}
		began := time.Now()
		if err := cmd.Run(); err != nil {
			return sample{}, fmt.Errorf("%.300s: %w: %.2000s", cmd, err, &stderr)
		}
		total.wall += time.Since(began)
		total.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		total.memory = max(total.memory, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10)
	}
	return total, nil
}

// timed measures work that is no command.
func timed(work func() error) (sample, error) {
	began := time.Now()
	err := work()
	return sample{wall: time.Since(began)}, err
}

// inParallel measures count commands, of which width run at a time.
func inParallel(width, count int, command func(i int) *exec.Cmd) (sample, error) {
	return sideBySide(width, count, func(i int) (sample, error) { return measure(command(i)) })
}

func sideBySide(width, count int, work func(i int) (sample, error)) (total sample, err error) {
	type outcome struct {
		sample
		err error
	}
	slots, outcomes := make(chan struct{}, width), make(chan outcome, count)
	began := time.Now()
	for i := range count {
		slots <- struct{}{}
		go func() {
			s, err := work(i)
			outcomes <- outcome{s, err}
			<-slots
		}()
	}
	for range count {
		o := <-outcomes
		total.cpu, total.memory = total.cpu+o.cpu, max(total.memory, o.memory)
		if err == nil {
			err = o.err
		}
	}
	total.wall = time.Since(began)
	return total, err
}
