package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/durable"
)

// syncEachUpTo is how many files are synced one by one. For more, one sync of the whole file system is quicker.
const syncEachUpTo = 32

// Batch stores files together, so that they share the wait for the disk.
type Batch struct {
	workspace *Workspace
	stage     stage
	room      int64
	staged    []Entry
	// outcomes holds, for each place that was added, why it is not stored.
	outcomes map[string]error
}

var errUncommitted = errors.New("the file was not committed")

// Begin starts a batch, which the caller must close.
func (w *Workspace) Begin() (*Batch, error) {
	sweep(filepath.Dir(w.dir))
	if err := w.create(); err != nil {
		return nil, err
	}
	used, err := w.Used()
	if err != nil {
		return nil, err
	}
	stage, err := newStage(filepath.Dir(w.dir))
	if err != nil {
		return nil, err
	}
	return &Batch{workspace: w, stage: stage, room: w.Quota() - used, outcomes: map[string]error{}}, nil
}

// Close drops what was not committed.
func (b *Batch) Close() { b.stage.remove() }

func stagedName(e Entry) string {
	if e.Quarantined {
		return e.ID + ".quarantined"
	}
	return e.ID
}

// Add has fill write the content that e describes into an empty file. [Batch.Err] tells what became of it.
//
// Content that the workspace has is written again. That renews its age, mends it if it was damaged, and leaves no
// moment at which a prune could take it.
func (b *Batch) Add(e Entry, fill func(*os.File) error) {
	if _, added := b.outcomes[e.place()]; added {
		return
	}
	if err := b.write(e, fill); err != nil {
		b.outcomes[e.place()] = err
		return
	}
	b.outcomes[e.place()], b.staged = errUncommitted, append(b.staged, e)
}

func (b *Batch) write(e Entry, fill func(*os.File) error) error {
	if !isID(e.ID) {
		return fmt.Errorf("%.80q is no SHA-256", e.ID)
	}
	needed := charge(e.Size)
	if needed > b.room {
		if needed -= b.workspace.charged(e); needed > max(b.room, 0) {
			return b.workspace.errFull()
		}
	}
	dir, name := int(b.stage.Fd()), stagedName(e)
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	_ = unix.Fsetxattr(fd, labelAttribute, []byte(e.MIME+" "+e.Name), 0) // See labelAttribute.
	file := os.NewFile(uintptr(fd), b.workspace.dir)
	if err := errors.Join(fill(file), file.Close()); err != nil {
		_ = unix.Unlinkat(dir, name, 0) // The next file may fit. Close removes it otherwise.
		return err
	}
	b.room -= needed
	return nil
}

// Commit publishes what was added. Content is on disk before it gets its name, so no crash leaves a wrong file under
// an ID; and the name is on disk before Commit returns, so no crash takes back a reference.
func (b *Batch) Commit() {
	if len(b.staged) == 0 {
		return
	}
	err := b.syncContent()
	if err == nil {
		err = b.workspace.locked(b.publish)
	}
	if err == nil {
		err = b.syncNames()
	}
	if err != nil {
		for _, e := range b.staged {
			b.outcomes[e.place()] = err
		}
	}
	b.staged = nil
}

// Err returns nil if e was added and committed, and otherwise why it is not stored.
func (b *Batch) Err(e Entry) error {
	if err, added := b.outcomes[e.place()]; added {
		return err
	}
	return errUncommitted
}

func (b *Batch) syncContent() error {
	if len(b.staged) > syncEachUpTo {
		return os.NewSyscallError("syncfs", unix.Syncfs(int(b.stage.Fd())))
	}
	for _, e := range b.staged {
		if err := durable.Sync(filepath.Join(b.stage.Name(), stagedName(e))); err != nil {
			return err
		}
	}
	return nil
}

// publish checks the quota again, since other processes may have stored files meanwhile.
func (b *Batch) publish(used *int64) error {
	w := b.workspace
	for _, e := range b.staged {
		needed := charge(e.Size)
		// Most files are new and have room, and then nothing needs looking up.
		err := errUncommitted
		if *used+needed <= w.Quota() {
			err = unix.Renameat2(int(b.stage.Fd()), stagedName(e), unix.AT_FDCWD, w.path(e.place()), unix.RENAME_NOREPLACE)
		}
		if err == nil {
			b.outcomes[e.place()], *used = nil, *used+needed
			continue
		}
		needed -= w.charged(e)
		if needed > 0 && *used+needed > w.Quota() {
			err = w.errFull()
		} else if err = unix.Renameat(int(b.stage.Fd()), stagedName(e), unix.AT_FDCWD, w.path(e.place())); err == nil {
			*used += needed
		}
		b.outcomes[e.place()] = err
	}
	return nil
}

func (b *Batch) syncNames() error {
	synced := map[bool]bool{}
	for _, e := range b.staged {
		if !synced[e.Quarantined] {
			if err := durable.Sync(filepath.Dir(b.workspace.path(e.place()))); err != nil {
				return err
			}
			synced[e.Quarantined] = true
		}
	}
	return nil
}
