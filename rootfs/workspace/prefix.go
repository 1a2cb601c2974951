package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/durable"
)

// prefix is how a version of a file that grew is stored: as the first size bytes of a file in grownDir.
// Its record in prefixesDir has the name, the label and the time that a whole file would have.
type prefix struct {
	grown string
	size  int64
}

const (
	recordFormat = "%s %d\n"
	recordCharge = dirfd.BlockSize
)

// readPrefix returns the zero prefix for a damaged record, so that it can still be listed and removed.
func (w *Workspace) readPrefix(id string) (p prefix, err error) {
	text, err := os.ReadFile(w.path(prefixesDir, id))
	if _, bad := fmt.Sscanf(string(text), recordFormat, &p.grown, &p.size); bad != nil || !isID(p.grown) || p.size < 0 {
		p = prefix{}
	}
	return p, err
}

func (w *Workspace) isPrefix(id string) bool {
	return unix.Access(w.path(prefixesDir, id), unix.F_OK) == nil
}

// writePrefix publishes e's record, which is on disk when it returns. Without e.Stored, its time is now.
func (w *Workspace) writePrefix(from stage, e Entry, grown string) error {
	staged := filepath.Join(from.Name(), e.ID+".prefix")
	if err := os.WriteFile(staged, fmt.Appendf(nil, recordFormat, grown, e.Size), 0o600); err != nil {
		return err
	}
	_ = unix.Setxattr(staged, labelAttribute, e.label(), 0) // See labelAttribute.
	if err := errors.Join(os.Chtimes(staged, time.Time{}, e.Stored), durable.Sync(staged)); err != nil {
		return err
	}
	if err := os.Rename(staged, w.path(prefixesDir, e.ID)); err != nil {
		return err
	}
	return durable.Sync(w.path(prefixesDir))
}

// openPrefix returns a copy without a name, since a caller reads to the end of the file that it is given.
func (w *Workspace) openPrefix(ctx context.Context, id string) (*os.File, error) {
	p, err := w.readPrefix(id)
	if err != nil {
		return nil, err
	}
	grown, err := os.Open(w.path(grownDir, p.grown))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, w.errDamaged(id)
	} else if err != nil {
		return nil, err
	}
	defer grown.Close()
	if info, err := grown.Stat(); err != nil {
		return nil, err
	} else if info.IsDir() || info.Size() < p.size {
		return nil, w.errDamaged(id)
	}
	copyTo := func(fd int, err error) (*os.File, error) {
		if err != nil {
			return nil, fmt.Errorf("copy file %s out of workspace %q: %w", id, w.name, err)
		}
		file := os.NewFile(uintptr(fd), w.path(prefixesDir, id))
		if err := dirfd.Copy(ctx, file, grown, p.size); err != nil {
			return nil, errors.Join(err, file.Close())
		}
		return file, nil
	}
	if file, err := copyTo(unix.Open(w.dir, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)); err == nil {
		return file, nil
	}
	// A disk that is full or read-only must still give its files.
	return copyTo(unix.MemfdCreate(id, unix.MFD_CLOEXEC))
}
