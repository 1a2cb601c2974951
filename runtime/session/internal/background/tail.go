package background

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// A part's name has the offset, in the output, of its first byte. The last two parts are kept.
	partPrefix = "output."
	partSize   = 2 << 20
	// A part holds pieces: a Stream, the length in four bytes, and the data.
	headerSize   = 5
	largestPiece = 64 << 10
)

// Stream is stdout or stderr.
type Stream byte

// These are their descriptors.
const (
	Stdout Stream = 1
	Stderr Stream = 2
)

// A tail keeps the end of a process's output on disk. Each reader goes at its own pace, and holds up nobody.
type tail struct {
	dir   string
	mutex sync.Mutex
	parts []part
	// file is the last part, or nil if the next piece starts one.
	file *os.File
	// total counts what was printed, kept or not.
	total int64
	// changed is closed at each change, and nil after the end.
	changed chan struct{}
}

type part struct{ start, size int64 }

// loadTail opens that of a process that has ended.
func loadTail(dir string) *tail {
	t := &tail{dir: dir}
	entries, _ := os.ReadDir(dir) // Then there is no output.
	for _, entry := range entries {
		suffix, isPart := strings.CutPrefix(entry.Name(), partPrefix)
		start, err := strconv.ParseInt(suffix, 10, 64)
		if info, infoErr := entry.Info(); isPart && err == nil && infoErr == nil {
			t.parts = append(t.parts, part{start, info.Size()})
		}
	}
	slices.SortFunc(t.parts, func(a, b part) int { return cmp.Compare(a.start, b.start) })
	return t
}

func (t *tail) path(start int64) string {
	return filepath.Join(t.dir, partPrefix+strconv.FormatInt(start, 10))
}

// write never fails: what the host has no room for is a gap, which readers are told of.
func (t *tail) write(stream Stream, data []byte) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.changed == nil {
		return
	}
	for piece := range slices.Chunk(data, largestPiece) {
		t.add(append(binary.BigEndian.AppendUint32([]byte{byte(stream)}, uint32(len(piece))), piece...))
		t.total += int64(len(piece))
	}
	close(t.changed)
	t.changed = make(chan struct{})
}

func (t *tail) add(piece []byte) {
	if t.file == nil {
		if os.WriteFile(t.path(t.total), piece, 0o600) != nil {
			_ = os.Remove(t.path(t.total))
			return
		}
		t.file, _ = os.OpenFile(t.path(t.total), os.O_WRONLY|os.O_APPEND, 0) // If not, the next piece starts another.
		if t.parts = append(t.parts, part{t.total, int64(len(piece))}); len(t.parts) > 2 {
			_ = os.Remove(t.path(t.parts[0].start))
			t.parts = t.parts[1:]
		}
		return
	}
	last := &t.parts[len(t.parts)-1]
	_, err := t.file.Write(piece)
	if err == nil {
		last.size += int64(len(piece))
	}
	if err != nil || last.size >= partSize {
		_ = t.file.Close()
		t.file = nil
	}
}

func (t *tail) end() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	_ = t.file.Close()
	close(t.changed)
	t.file, t.changed = nil, nil
}

// A Reader takes a process's output.
type Reader struct {
	Output func(Stream, []byte) error
	// Skipped is told of the bytes that were no longer kept when their turn came.
	Skipped func(bytes int64) error
}

// A cursor is at a position in the part that starts at start, and has passed offset bytes of output.
type cursor struct{ start, position, offset int64 }

// follow passes on the output from an offset. With live, it returns at the process's end, and else at that of the output so far.
func (t *tail) follow(ctx context.Context, from int64, live bool, r Reader) (offset int64, err error) {
	t.mutex.Lock()
	last, toEnd := t.total, live || t.changed == nil
	t.mutex.Unlock()
	if !toEnd && from >= last {
		return from, nil // A client that polls costs no reading.
	}
	at, buffer := cursor{start: -1}, make([]byte, 4*largestPiece)
	for err == nil && ctx.Err() == nil && (toEnd || at.offset < last) {
		before := max(at.offset, from)
		var pieces []byte
		var changed <-chan struct{}
		if pieces, changed, err = t.read(&at, buffer); err == nil && at.offset > before {
			err = r.Skipped(at.offset - before)
		}
		passed := at.position
		for err == nil && len(pieces) >= headerSize {
			end := headerSize + int(binary.BigEndian.Uint32(pieces[1:]))
			if end > len(pieces) {
				break
			}
			data := pieces[headerSize:end]
			if wanted := data[min(max(from-at.offset, 0), int64(len(data))):]; len(wanted) > 0 {
				err = r.Output(Stream(pieces[0]), wanted)
			}
			at.position, at.offset, pieces = at.position+int64(end), at.offset+int64(len(data)), pieces[end:]
		}
		switch {
		case at.position > passed || err != nil:
		case len(pieces) > 0:
			at.position += int64(len(pieces)) // A crash has cut the last piece short.
		case changed == nil || !live:
			return max(at.offset, from), nil
		default:
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
	return max(at.offset, from), cmp.Or(err, ctx.Err())
}

// read moves the cursor past any gap, and returns what follows it.
func (t *tail) read(at *cursor, buffer []byte) (pieces []byte, changed <-chan struct{}, err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, p := range t.parts {
		if p.start > at.start {
			*at = cursor{start: p.start, offset: p.start}
		}
		if p.start < at.start || at.position >= p.size {
			continue
		}
		file, err := os.Open(t.path(p.start))
		if err != nil {
			return nil, nil, err
		}
		defer file.Close()
		pieces = buffer[:min(int64(len(buffer)), p.size-at.position)]
		_, err = io.ReadFull(io.NewSectionReader(file, at.position, p.size), pieces)
		return pieces, t.changed, err
	}
	at.offset = max(at.offset, t.total)
	return nil, t.changed, nil
}
