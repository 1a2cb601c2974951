package instance

import (
	"fmt"

	"github.com/hutch/hutch/runtime/internal/diskwatch"
	"github.com/hutch/hutch/runtime/job"
)

// watchDisk is for a sandbox whose scratch has no quota.
func (p *Processes) watchDisk() (err error) {
	p.disk, err = diskwatch.Start(diskwatch.Sandbox{
		Upper: p.sandbox.Root.Upper, Limit: p.sandbox.Spec.Disk, Frozen: p.Frozen,
		Trees: func() (trees []diskwatch.Tree) {
			for _, tree := range p.trees() {
				trees = append(trees, tree)
			}
			return trees
		},
		Idle: func() bool {
			_, thawed := p.downtime.Now()
			return thawed != nil || p.Idle()
		},
	})
	return err
}

// DiskRoom returns how many bytes the files may still grow by.
func (i *Instance) DiskRoom() int64 {
	if !i.DiskWatched {
		return i.Root.Room()
	}
	return i.Spec.Disk - i.Processes.disk.Used()
}

// CheckInputsFit refuses what hutch is about to write, or has written, while a watched disk is past its limit. A quota
// refuses that by itself.
func (i *Instance) CheckInputsFit() error {
	if !i.DiskWatched {
		return nil
	}
	used, err := i.Processes.disk.Recount()
	if err == nil && used > i.Spec.Disk {
		err = job.Invalid("disk", "the sandbox's files take %dm, which does not fit its disk of %v: delete some, or raise limits.disk (--disk)",
			megabytes(used), job.Size(i.Spec.Disk))
	}
	return err
}

// TakeDiskWarnings tells a session's next step of a watched disk that is past its limit, or has been.
func (i *Instance) TakeDiskWarnings() []string {
	if !i.DiskWatched {
		return nil
	}
	i.Processes.disk.Check()
	stopped, used, limit := i.Processes.disk.TakeStopped(), i.Processes.disk.Used(), job.Size(i.Spec.Disk)
	switch {
	case used > i.Spec.Disk:
		return []string{fmt.Sprintf("before this step the files took %dm of the %v of disk: whatever adds to them is stopped until some are deleted", megabytes(used), limit)}
	case stopped:
		return []string{fmt.Sprintf("before this step the files passed the %v of disk, and the processes that were at work were stopped", limit)}
	}
	return nil
}

func megabytes(bytes int64) int64 { return (bytes + 1<<20 - 1) >> 20 }
