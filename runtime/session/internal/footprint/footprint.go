// Package footprint gives back the memory that a process does not need while it waits.
package footprint

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

const (
	// idleAfter is how long after its work the memory goes.
	idleAfter = time.Second
	// again comes before the collection that Go forces after two minutes, which would map much of the program for good.
	again = 110 * time.Second
)

// A Shrinker frees the unused heap, and unmaps the pages of the program itself. Those stay in the page cache for as long
// as the host has room, and a fault maps each again when it is used.
type Shrinker struct{ due *time.Timer }

// Start returns a Shrinker that lasts as long as the process.
func Start() Shrinker {
	s := Shrinker{time.NewTimer(idleAfter)}
	// One goroutine serves for good, since the end of one reads the program's table of functions.
	go func() {
		for range s.due.C {
			s.due.Reset(again)
			shrink()
		}
	}()
	return s
}

// WorkDone has the memory go soon, unless more work is done by then.
func (s Shrinker) WorkDone() { s.due.Reset(idleAfter) }

func shrink() {
	program := unmodified()
	debug.FreeOSMemory()
	for _, m := range program {
		// A fault may map 2 MiB, so this spares the detour through package unix. A failure only leaves the pages mapped.
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, m.start, m.end-m.start, syscall.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// unmodified returns the program's read-only mappings, but for those with a page that differs from the file, as after a
// relocation: unmapping would undo that.
func unmodified() (found []mapping) {
	program, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return nil
	}
	smaps, _ := os.ReadFile("/proc/self/smaps")
	var (
		m        mapping
		readOnly bool
	)
	for line := range strings.Lines(string(smaps)) {
		switch name, rest, _ := strings.Cut(line, " "); {
		case !strings.HasSuffix(name, ":"):
			_, err := fmt.Sscanf(name, "%x-%x", &m.start, &m.end)
			readOnly = err == nil && strings.HasPrefix(rest, "r-") && strings.HasSuffix(rest, " "+program+"\n")
		case readOnly && name == "Anonymous:" && strings.TrimSpace(rest) == "0 kB":
			found = append(found, m)
		}
	}
	return found
}
