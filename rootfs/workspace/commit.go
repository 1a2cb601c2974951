package workspace

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/durable"
)

// syncEachUpTo is how many files are synced one by one. For more, one sync of the whole file system is quicker.
const syncEachUpTo = 32

// commit publishes staged files, and returns for each place why it is not stored. Content is on disk before it gets
// its name, so no crash leaves a wrong file under an ID; and the name is on disk before commit returns.
func (b *Batch) commit(entries []Entry) map[string]error {
	w, from, outcomes := b.workspace, b.stage, make(map[string]error, len(entries))
	// The kernel tells of a lost write once, and it may have been to a file of a later commit.
	if b.syncFailure == nil {
		b.syncFailure = syncContent(from, entries)
	}
	err := b.syncFailure
	if err == nil {
		err = w.locked(func(used *int64) error {
			for _, e := range entries {
				outcomes[e.place()] = w.publish(from, e, used)
			}
			return nil
		})
	}
	if err == nil {
		err = w.syncNames(entries)
	}
	if err != nil {
		for _, e := range entries {
			outcomes[e.place()] = err
		}
	}
	return outcomes
}

func syncContent(from stage, entries []Entry) error {
	if len(entries) > syncEachUpTo {
		return os.NewSyscallError("syncfs", unix.Syncfs(int(from.Fd())))
	}
	for _, e := range entries {
		if err := durable.Sync(filepath.Join(from.Name(), stagedName(e))); err != nil {
			return err
		}
	}
	return nil
}

// publish checks the quota again, since other processes may have stored files meanwhile.
func (w *Workspace) publish(from stage, e Entry, used *int64) error {
	// No file that was scanned may depend on one that was not.
	if e.Size < shareFrom || e.Quarantined {
		return w.publishWhole(from, e, used)
	}
	return w.publishLarge(from, e, used)
}

func (w *Workspace) publishWhole(from stage, e Entry, used *int64) error {
	rename := func(flags uint) error {
		return unix.Renameat2(int(from.Fd()), stagedName(e), unix.AT_FDCWD, w.path(e.place()), flags)
	}
	needed := charge(e.Size)
	// Most files are new and have room, and then nothing needs looking up.
	if *used+needed > w.Quota() || rename(unix.RENAME_NOREPLACE) != nil {
		if needed -= w.charged(e); needed > 0 && *used+needed > w.Quota() {
			return w.errFull()
		}
		if err := rename(0); err != nil {
			return err
		}
	}
	*used += needed
	return nil
}

func (w *Workspace) syncNames(entries []Entry) error {
	synced := map[bool]bool{}
	for _, e := range entries {
		if !synced[e.Quarantined] {
			if err := durable.Sync(filepath.Dir(w.path(e.place()))); err != nil {
				return err
			}
			synced[e.Quarantined] = true
		}
	}
	return nil
}
