package cgroup

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/procfs"
)

// These use system calls directly: package os would add each cgroup file to the poller, which triples their cost.

// readFile returns "" for a file that cannot be read.
func readFile(path string) string {
	content, _ := procfs.ReadFile(path)
	return content
}

func writeFile(path, value string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		_, err = unix.Write(fd, []byte(value))
		unix.Close(fd)
	}
	if err != nil {
		return &os.PathError{Op: "write " + value + " to", Path: path, Err: err}
	}
	return nil
}

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

func number(text string) int64 {
	value, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return value
}

// field returns the number after key in a file with a key and a value on each line.
func field(content, key string) int64 {
	for line := range strings.Lines(content) {
		if value, found := strings.CutPrefix(line, key+" "); found {
			return number(strings.TrimSuffix(value, "kB\n"))
		}
	}
	return 0
}

func processesIn(dir string) (pids []int) {
	for pid := range strings.FieldsSeq(readFile(dir + "/cgroup.procs")) {
		// A process outside this pid namespace shows as 0, which kill would take for our own group.
		if number(pid) > 0 {
			pids = append(pids, int(number(pid)))
		}
	}
	return pids
}

// tree returns a group's folder and those of all below it, parents first.
func tree(dir string) []string {
	dirs := []string{dir}
	var stat unix.Stat_t
	// A folder has two links and one for each child.
	if unix.Stat(dir, &stat) != nil || stat.Nlink == 2 {
		return dirs
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, tree(dir+"/"+entry.Name())...)
		}
	}
	return dirs
}
