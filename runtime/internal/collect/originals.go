package collect

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"os"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/rootfs/changes"
	"github.com/hutch/hutch/runtime/internal/worktree"
	"github.com/hutch/hutch/runtime/job"
)

// The file is this mark, which ends in its version, and then for each content its key and its bytes.
const originalsMark = "hutch originals\n\x01"

// contentKey is a file's digest, and its size in little-endian.
type contentKey [len(changes.Digest{}) + 8]byte

func keyOf(version *changes.Version) contentKey {
	return contentKey(binary.LittleEndian.AppendUint64(version.Digest[:], uint64(version.Size)))
}

func (k contentKey) size() int64 { return int64(binary.LittleEndian.Uint64(k[len(changes.Digest{}):])) }

// originals holds what a patch needs of a baseline: the content that the upper's files had, and what git tracked.
type originals struct {
	file *os.File
	// starts says where each content is, and end where the next goes.
	starts  map[contentKey]int64
	end     int64
	tracked worktree.PathSet
}

// newOriginals takes over an empty file.
func newOriginals(file *os.File) (*originals, error) {
	if _, err := file.WriteString(originalsMark); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return openOriginals(file, worktree.PathSet{})
}

// openOriginals takes over a file.
func openOriginals(file *os.File, tracked worktree.PathSet) (*originals, error) {
	mark := make([]byte, len(originalsMark))
	if _, err := file.ReadAt(mark, 0); err != nil || string(mark) != originalsMark {
		return nil, errors.Join(errors.New("the copy of the earlier files is damaged, or from a newer hutch"), err, file.Close())
	}
	o := &originals{file: file, starts: map[contentKey]int64{}, end: int64(len(mark)), tracked: tracked}
	if err := o.readKeys(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return o, nil
}

// readKeys reads on from the end that is known. A key of zeros is where an append was cut short.
func (o *originals) readKeys() error {
	for {
		var key contentKey
		if size, err := o.file.ReadAt(key[:], o.end); err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if size < len(key) || key.size() < 0 || key == (contentKey{}) {
			return nil
		}
		o.starts[key] = o.end + int64(len(key))
		o.end = o.starts[key] + key.size()
	}
}

func (o *originals) close() error {
	if o == nil {
		return nil
	}
	return o.file.Close()
}

// keepOriginals adds the files that a snapshot of the upper, as it is now, has in a patch's scope. One past the limits
// is left out, and fails a patch only if it changes. The first key is written last, after sync, so that a crash leaves
// no key without its content.
func (t *Tracker) keepOriginals(ctx context.Context, to *originals, now *changes.Snapshot, v view, limits job.Collect, sync func() error) error {
	// A session's forks add to the same file.
	if err := unix.Flock(int(to.file.Fd()), unix.LOCK_EX); err != nil {
		return os.NewSyscallError("flock", err)
	}
	defer func() { _ = unix.Flock(int(to.file.Fd()), unix.LOCK_UN) }()
	if err := to.readKeys(); err != nil {
		return err
	}
	if err := to.file.Truncate(to.end); err != nil {
		return err
	}
	var first contentKey
	end, room, added, filter := to.end, int64(limits.MaxTotalSize), map[contentKey]int64{}, t.patchFilter(v)
	err := now.Files(v.workdir, func(path []byte, version *changes.Version) error {
		key := keyOf(version)
		if to.starts[key]+added[key] > 0 || version.Size > min(room, int64(limits.MaxFileSize)) || len(path) > maxHostPath || !filter.mayHold(path) {
			return nil
		}
		from, err := t.overlay.Open(string(path), version)
		if err != nil {
			return err
		}
		defer from.Close()
		if end == to.end {
			first = key
		} else if _, err := to.file.WriteAt(key[:], end); err != nil {
			return err
		}
		start := end + int64(len(key))
		added[key], end, room = start, start+version.Size, room-version.Size
		return dirfd.ReadData(ctx, from, version.Size, func(offset int64, piece []byte) error {
			_, err := to.file.WriteAt(piece, start+offset)
			return err
		})
	})
	if err != nil || len(added) == 0 {
		return err
	}
	if err := cmp.Or(to.file.Truncate(end), sync()); err != nil {
		return err
	}
	if _, err := to.file.WriteAt(first[:], to.end); err != nil {
		return err
	}
	maps.Copy(to.starts, added)
	to.end = end
	return sync()
}
