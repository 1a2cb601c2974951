package cell

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/verdict"
)

// An interpreter has four rounds of interrupts, 2 s in all, to end its cell.
const (
	interruptRounds   = 4
	interruptInterval = 500 * time.Millisecond
)

// settle ends whatever must not outlive the cell, and drops an interpreter that cannot take another.
// The cell's outcome then holds.
func (in *Interpreters) settle(r *run) (err error) {
	if !in.Persistent || r.KilledForDenial() {
		err = r.Kill()
	} else {
		err = in.stop(r)
	}
	if r.HasExited() || err != nil {
		r.awaitLastReplies()
		in.drop(r.interpreter)
	}
	if r.HasExited() {
		err = cmp.Or(err, r.Exit.Err)
	}
	return err
}

// stop spares the interpreter if it answers, and always what earlier cells left running.
func (in *Interpreters) stop(r *run) error {
	if r.stopped == verdict.NotStopped && (r.HasExited() || r.err == nil) {
		return nil
	}
	_ = in.Sandbox.Processes.AwaitResume(context.Background()) // A paused interpreter cannot answer.
	hasState := r.hasState()
	for round, toOthers := 0, unix.SIGINT; round < interruptRounds && hasState && !process.IsClosed(r.over); round, toOthers = round+1, unix.SIGKILL {
		if _, err := in.signal(r, unix.SIGINT, toOthers); err != nil {
			return err
		}
		select {
		case <-r.over:
		case <-time.After(interruptInterval):
		}
	}
	toInterpreter := unix.SIGKILL
	if process.IsClosed(r.answered) && r.err == nil {
		toInterpreter = 0
	}
	for deadline := time.Now().Add(process.ExitPatience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		signalled, err := in.signal(r, toInterpreter, unix.SIGKILL)
		if err != nil || signalled == 0 && (toInterpreter == 0 || r.HasExited()) {
			return err
		}
	}
	return r.Kill()
}

// signal signals the interpreter, unless that signal is 0, and the processes that the cell started. The freeze keeps
// them from forking meanwhile, and their pids from passing to strangers.
func (in *Interpreters) signal(r *run, toInterpreter, toOthers unix.Signal) (signalled int, err error) {
	err = in.Sandbox.Processes.Frozen(func() error {
		parents := map[int]int{}
		for _, pid := range r.PIDs() {
			parents[pid] = parentOf(pid)
		}
		for pid := range parents {
			signal := toOthers
			if pid == r.PID {
				signal = toInterpreter
			}
			if signal != 0 && !r.isEarlierWork(pid, parents) && unix.Kill(pid, signal) == nil {
				signalled++
			}
		}
		return nil
	})
	return signalled, err
}

// isEarlierWork reports whether an earlier cell started the process or one of its ancestors.
func (r *run) isEarlierWork(pid int, parents map[int]int) bool {
	for steps := len(parents); steps > 0 && pid != 0 && pid != r.PID; steps, pid = steps-1, parents[pid] {
		if slices.Contains(r.earlier, pid) {
			return true
		}
	}
	return false
}

// parentOf returns 0 for a process that has gone.
func parentOf(pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The name before the last bracket is the process's own choice.
	var state string
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return parent
}
