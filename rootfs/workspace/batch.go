package workspace

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// commitAheadFrom is how many files make it worth committing them while later ones are still being written.
const commitAheadFrom = 2000

// Batch stores files together, so that they share the wait for the disk.
type Batch struct {
	workspace *Workspace
	stage     stage
	room      int64
	staged    []Entry
	// outcomes holds, for each place that was added, why it is not stored.
	outcomes map[string]error
	// ahead gives the outcomes of the commit that is under way, if there is one.
	ahead chan map[string]error
	// syncFailure belongs to the commits, of which no two overlap.
	syncFailure error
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

// Close drops what was not committed. A large batch may have committed some of its files by itself.
func (b *Batch) Close() {
	b.awaitAhead()
	b.stage.remove()
}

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
	if idle := b.ahead == nil || len(b.ahead) > 0; idle && len(b.staged) >= commitAheadFrom {
		b.awaitAhead()
		part, done := b.staged, make(chan map[string]error, 1)
		b.staged, b.ahead = nil, done
		go func() { done <- b.commit(part) }()
	}
}

func (b *Batch) awaitAhead() {
	if b.ahead != nil {
		maps.Copy(b.outcomes, <-b.ahead)
		b.ahead = nil
	}
}

func (b *Batch) write(e Entry, fill func(*os.File) error) error {
	if !isID(e.ID) {
		return fmt.Errorf("%.80q is no SHA-256", e.ID)
	}
	needed := charge(e.Size)
	if needed > b.room {
		if !e.Quarantined && b.workspace.isPrefix(e.ID) {
			needed = 0
		} else if needed -= b.workspace.charged(e); needed > max(b.room, 0) {
			return b.workspace.errFull()
		}
	}
	dir, name := int(b.stage.Fd()), stagedName(e)
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	_ = unix.Fsetxattr(fd, labelAttribute, e.label(), 0) // See labelAttribute.
	file := os.NewFile(uintptr(fd), b.workspace.dir)
	if err := errors.Join(fill(file), file.Close()); err != nil {
		_ = unix.Unlinkat(dir, name, 0) // The next file may fit. Close removes it otherwise.
		return err
	}
	b.room -= needed
	return nil
}

// Commit publishes what was added. Once it returns, no crash takes that back.
func (b *Batch) Commit() {
	b.awaitAhead()
	if len(b.staged) > 0 {
		maps.Copy(b.outcomes, b.commit(b.staged))
		b.staged = nil
	}
}

// Err returns nil if e was added and committed, and otherwise why it is not stored.
func (b *Batch) Err(e Entry) error {
	if err, added := b.outcomes[e.place()]; added {
		return err
	}
	return errUncommitted
}
