package checkpoint

import (
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/durable"
)

// syncEachUpTo is how many files are synced one by one. For more, one sync of the whole file system is quicker.
const syncEachUpTo = 64

// A Draft is a layer that is not on disk for sure yet.
type Draft struct {
	ID          string
	store       Store
	description description
	// unsynced holds the first few files and folders, of count in all.
	unsynced []int
	count    int
}

// Dir may be given files of the caller's, which are found in [Store.Dir] afterwards.
func (d *Draft) Dir() string { return filepath.Join(d.store.Own, draftName) }

func (d *Draft) write(ctx context.Context, merged *os.File, todo plan, links [][]string, room int64) error {
	d.ID = strings.ToLower(rand.Text()[:16])
	if err := os.RemoveAll(d.Dir()); err != nil {
		return err
	}
	root, err := makeDir(filepath.Join(d.Dir(), rootName))
	if err != nil {
		return err
	}
	defer root.Close()
	file, err := os.Create(filepath.Join(d.Dir(), linksName))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := gob.NewEncoder(file).Encode(links); err != nil {
		return err
	}
	d.syncLater(int(file.Fd()))
	c := copier{ctx: ctx, root: root, room: room, written: d.syncLater}
	c.used, _ = file.Seek(0, io.SeekCurrent)
	err = c.run(merged, todo)
	d.description.Bytes = c.used
	return err
}

func (d *Draft) syncLater(fd int) {
	if d.count++; d.count > syncEachUpTo {
		return
	}
	// With all the data on its way, the first sync does most of the others' work.
	_ = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	if own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		d.unsynced = append(d.unsynced, own)
	}
}

// Publish waits for the disk, and makes it a layer that the Store holds. The Source may change again before this.
func (d *Draft) Publish() error {
	defer d.Discard()
	file, err := os.Create(filepath.Join(d.Dir(), descriptionName))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := errors.Join(gob.NewEncoder(file).Encode(d.description), d.sync(file), os.MkdirAll(d.store.Shared, 0o700)); err != nil {
		return err
	}
	// The layer is held before it can be seen, so no sweep takes it.
	if err := os.Link(file.Name(), filepath.Join(d.store.Own, d.ID)); err != nil {
		return err
	}
	if err := os.Rename(d.Dir(), d.store.Dir(d.ID)); err != nil {
		return err
	}
	return errors.Join(durable.Sync(d.store.Dir(d.ID)), durable.Sync(d.store.Shared), durable.Sync(d.store.Own))
}

func (d *Draft) sync(description *os.File) error {
	if d.count > len(d.unsynced) {
		return os.NewSyscallError("syncfs", unix.Syncfs(int(description.Fd())))
	}
	err := description.Sync()
	for _, fd := range d.unsynced {
		err = errors.Join(err, os.NewSyscallError("fsync", unix.Fsync(fd)))
	}
	return err
}

// Discard frees what is not published.
func (d *Draft) Discard() {
	for _, fd := range d.unsynced {
		_ = unix.Close(fd)
	}
	d.unsynced = nil
	_ = os.RemoveAll(d.Dir()) // The next Keep tries again.
}
