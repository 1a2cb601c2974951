package judge

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/process"
)

// threadsOf lists the folders in /proc of a tree's threads.
func threadsOf(tree *process.Process) (threads []string) {
	for _, pid := range tree.PIDs() {
		dir := fmt.Sprintf("/proc/%d/task/", pid)
		for _, name := range namesIn(dir) {
			threads = append(threads, dir+name)
		}
	}
	return threads
}

// namesIn is empty for a process that has gone.
func namesIn(path string) []string {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return names
}

// isComputing reports whether one of the threads has a processor, or waits for one or for the disk. So does a tree that
// has no threads left, since its end is about to be known.
func isComputing(threads []string) bool {
	for _, thread := range threads {
		stat, _ := os.ReadFile(thread + "/stat")
		// The state follows the name, which may hold anything.
		if state := stat[bytes.LastIndexByte(stat, ')')+1:]; len(state) < 2 || state[1] == 'R' || state[1] == 'D' {
			return true
		}
	}
	return len(threads) == 0
}

// isSleeping reports whether the threads wait for a time to pass, and none for a pipe.
func isSleeping(threads []string) (sleeping bool) {
	for _, thread := range threads {
		call, _ := os.ReadFile(thread + "/syscall")
		number, _, _ := bytes.Cut(call, []byte(" "))
		switch string(number) {
		case strconv.Itoa(unix.SYS_NANOSLEEP), strconv.Itoa(unix.SYS_CLOCK_NANOSLEEP):
			sleeping = true
		case strconv.Itoa(unix.SYS_READ), strconv.Itoa(unix.SYS_READV), strconv.Itoa(unix.SYS_WRITE), strconv.Itoa(unix.SYS_WRITEV):
			return false
		}
	}
	return sleeping
}

// hasClosed reports whether a tree goes on running with no descriptor of a pipe. A process that is on its way out has
// none either, but is computing.
func hasClosed(tree *process.Process, pipe link) bool {
	name := fmt.Sprintf("pipe:[%d]", pipe.inode)
	for _, pid := range tree.PIDs() {
		dir := fmt.Sprintf("/proc/%d/fd/", pid)
		descriptors := namesIn(dir)
		for _, fd := range descriptors {
			if target, err := os.Readlink(dir + fd); err != nil || target == name {
				return false
			}
		}
		if len(descriptors) == 0 {
			return false
		}
	}
	return !isComputing(threadsOf(tree)) && !tree.HasExited()
}
