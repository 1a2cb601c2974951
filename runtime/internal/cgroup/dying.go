package cgroup

import (
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// floorAttribute holds, on a group, how many dying groups were below it after the last reclaim, or since.
const floorAttribute = "user.hutch.dying"

var reclaiming sync.Mutex

// releaseDying keeps removed groups from piling up below dir. On Linux 6.1 each lasts, with its kernel memory, as long
// as any file page that it was first to read. Dropping those pages slows the next jobs, so it waits for a good many.
func releaseDying(dir string) {
	if !reclaiming.TryLock() {
		return
	}
	defer reclaiming.Unlock()
	// Every group is dying for a moment, and more processors remove more of them at once.
	allowed := int64(64 + 16*runtime.NumCPU())
	dying := field(readFile(dir+"/cgroup.stat"), "nr_dying_descendants")
	var stored [20]byte
	size, _ := unix.Getxattr(dir, floorAttribute, stored[:])
	floor := number(string(stored[:max(size, 0)]))
	if floor <= dying && dying < floor+allowed {
		return
	}
	// Those that a reclaim cannot free must not set off another at every job, in this process or the next.
	if unix.Setxattr(dir, floorAttribute, fmt.Append(nil, dying), 0) == nil && dying > floor {
		// It fails unless it frees all that is asked, and pages in use stay.
		_ = writeFile(dir+"/memory.reclaim", fmt.Sprint(field(readFile(dir+"/memory.stat"), "file")))
	}
}
