package collect

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/rootfs/changes"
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

// originals holds the content that the upper's files had at a baseline.
type originals struct{ file *os.File }

func (o *originals) close() error {
	if o == nil {
		return nil
	}
	return o.file.Close()
}

func (t *Tracker) keepStepOriginals(ctx context.Context, scope *changes.Scope, limits job.Collect) (*originals, error) {
	file, err := dirfd.Scratch(t.config.Dir)
	if err != nil {
		return nil, err
	}
	if err := t.keepOriginals(ctx, file, scope, limits); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &originals{file}, nil
}

// keepOriginals copies the files of the latest scan. One past the limits is left out, and fails a patch only if it changes.
func (t *Tracker) keepOriginals(ctx context.Context, to *os.File, scope *changes.Scope, limits job.Collect) error {
	if _, err := to.WriteString(originalsMark); err != nil {
		return err
	}
	end, room, kept := int64(len(originalsMark)), int64(limits.MaxTotalSize), map[contentKey]bool{}
	err := t.latest.Files(scope, func(path []byte, version *changes.Version) error {
		key := keyOf(version)
		if kept[key] || version.Size > min(room, int64(limits.MaxFileSize)) || len(path) > maxHostPath {
			return nil
		}
		from, err := t.overlay.Open(string(path), version)
		if err != nil {
			return err
		}
		defer from.Close()
		if _, err := to.WriteAt(key[:], end); err != nil {
			return err
		}
		start := end + int64(len(key))
		kept[key], end, room = true, start+version.Size, room-version.Size
		return dirfd.ReadData(ctx, from, version.Size, func(offset int64, piece []byte) error {
			_, err := to.WriteAt(piece, start+offset)
			return err
		})
	})
	if err != nil {
		return err
	}
	return to.Truncate(end)
}

// index returns where each content starts.
func (o *originals) index() (map[contentKey]int64, error) {
	starts := map[contentKey]int64{}
	if o == nil {
		return starts, nil
	}
	mark := make([]byte, len(originalsMark))
	if _, err := o.file.ReadAt(mark, 0); err != nil || string(mark) != originalsMark {
		return nil, errors.Join(errors.New("the copy of the earlier files is damaged, or from a newer hutch"), err)
	}
	for offset := int64(len(mark)); ; {
		var key contentKey
		if _, err := o.file.ReadAt(key[:], offset); errors.Is(err, io.EOF) || key.size() < 0 {
			return starts, nil
		} else if err != nil {
			return nil, err
		}
		starts[key] = offset + int64(len(key))
		offset = starts[key] + key.size()
	}
}
