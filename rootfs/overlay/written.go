package overlay

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A WriteCounter tells that nothing was written to a root, without a look at its files. It goes by the kernel's count of
// the sectors written to the root's own disk, which a sync must raise to store any change, however that was made.
// A nil WriteCounter is always in doubt.
type WriteCounter struct {
	root *Root
	// stat holds the counts, and enabled says whether the kernel keeps them.
	stat, enabled *os.File
}

// A Reading is a WriteCounter's state at one time. The zero Reading says nothing.
type Reading struct {
	sectors uint64
	// These show most writes before any sync.
	freeBlocks, freeInodes uint64
}

// CountWrites returns nil for a root that has no kept disk of its own, or if the host does not show its counts.
func (r *Root) CountWrites() *WriteCounter {
	var upper unix.Stat_t
	if !r.scratch.Keep || r.scratch.Bytes == 0 || unix.Fstat(int(r.Upper.Fd()), &upper) != nil {
		return nil
	}
	device := fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(upper.Dev), unix.Minor(upper.Dev))
	stat, err := os.Open(device + "/stat")
	if err != nil {
		return nil
	}
	enabled, err := os.Open(device + "/queue/iostats")
	if err != nil {
		_ = stat.Close()
		return nil
	}
	return &WriteCounter{root: r, stat: stat, enabled: enabled}
}

// Read stands for the files as they are, if they are synced and nothing runs.
func (c *WriteCounter) Read() Reading {
	const sectorsWritten = 6
	var fs unix.Statfs_t
	if c == nil || reread(c.enabled) != "1\n" || unix.Fstatfs(int(c.root.Upper.Fd()), &fs) != nil {
		return Reading{}
	}
	counts := strings.Fields(reread(c.stat))
	if len(counts) <= sectorsWritten {
		return Reading{}
	}
	sectors, _ := strconv.ParseUint(counts[sectorsWritten], 10, 64)
	return Reading{sectors: sectors, freeBlocks: fs.Bfree, freeInodes: fs.Ffree}
}

// Unwritten reports whether the files were certainly still as at that Reading when it was called. Anything may run meanwhile.
func (c *WriteCounter) Unwritten(since Reading) bool {
	// The first look only spares a sync. A failed sync fails again for whoever goes on to read the files.
	return since.sectors != 0 && c.Read() == since && c.root.Sync() == nil && c.Read() == since
}

// Close does nothing to nil.
func (c *WriteCounter) Close() error {
	if c != nil {
		_, _ = c.stat.Close(), c.enabled.Close() // They were only read.
	}
	return nil
}

// reread returns "" for a file that cannot be read.
func reread(file *os.File) string {
	var buffer [512]byte
	size, _ := unix.Pread(int(file.Fd()), buffer[:], 0)
	return string(buffer[:max(size, 0)])
}
