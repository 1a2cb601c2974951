package engine

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// An interpreter has four rounds of interrupts, 2 s in all, to end its cell.
const (
	interruptRounds   = 4
	interruptInterval = 500 * time.Millisecond
)

// settleCell ends whatever must not outlive the cell, and drops a kernel that cannot take another.
// The cell's outcome then holds.
func (s *Sandbox) settleCell(c *cellRun) (err error) {
	if s.keep == nil || c.killedForDenial.Load() {
		err = c.kill()
	} else {
		err = s.stopCell(c)
	}
	if closed(c.Exited) || err != nil {
		c.awaitLastReplies()
		s.cells.drop(c.kernel)
	}
	if closed(c.Exited) {
		err = cmp.Or(err, c.Exit.Err)
	}
	return err
}

// stopCell spares the interpreter if it answers, and always what earlier cells left running.
func (s *Sandbox) stopCell(c *cellRun) error {
	if c.stopped == notStopped && (closed(c.Exited) || c.err == nil) {
		return nil
	}
	hasState := !c.fresh || closed(c.started)
	for round, toOthers := 0, unix.SIGINT; round < interruptRounds && hasState && !closed(c.over); round, toOthers = round+1, unix.SIGKILL {
		if _, err := s.signalCell(c, unix.SIGINT, toOthers); err != nil {
			return err
		}
		select {
		case <-c.over:
		case <-time.After(interruptInterval):
		}
	}
	toInterpreter := unix.SIGKILL
	if closed(c.answered) && c.err == nil {
		toInterpreter = 0
	}
	for deadline := time.Now().Add(exitPatience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		signalled, err := s.signalCell(c, toInterpreter, unix.SIGKILL)
		if err != nil || signalled == 0 && (toInterpreter == 0 || closed(c.Exited)) {
			return err
		}
	}
	return c.kill()
}

// signalCell signals the interpreter, unless that signal is 0, and the processes that the cell started. The freeze keeps
// them from forking meanwhile, and their pids from passing to strangers.
func (s *Sandbox) signalCell(c *cellRun, toInterpreter, toOthers unix.Signal) (signalled int, err error) {
	err = s.still(func() error {
		parents := map[int]int{}
		for _, pid := range c.group.Processes() {
			parents[pid] = parentOf(pid)
		}
		for pid := range parents {
			signal := toOthers
			if pid == c.PID {
				signal = toInterpreter
			}
			if signal != 0 && !c.isEarlierWork(pid, parents) && unix.Kill(pid, signal) == nil {
				signalled++
			}
		}
		return nil
	})
	return signalled, err
}

// isEarlierWork reports whether an earlier cell started the process or one of its ancestors.
func (c *cellRun) isEarlierWork(pid int, parents map[int]int) bool {
	for steps := len(parents); steps > 0 && pid != 0 && pid != c.PID; steps, pid = steps-1, parents[pid] {
		if slices.Contains(c.earlier, pid) {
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

// peakResidentOf returns 0 for a process that has gone.
func peakResidentOf(pid int) (bytes int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, value, _ := strings.Cut(string(status), "\nVmHWM:")
	_, _ = fmt.Sscan(value, &bytes)
	return bytes << 10
}

func resetPeakResident(pid int) {
	if file, err := os.OpenFile(fmt.Sprintf("/proc/%d/clear_refs", pid), os.O_WRONLY, 0); err == nil {
		_, _ = file.WriteString("5") // If this fails, the peak is that since the interpreter's start.
		_ = file.Close()
	}
}
