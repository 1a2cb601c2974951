package workspace

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"os"
	"slices"

	"github.com/hutch/hutch/internal/dirfd"
)

// recentFile is a table of the large files that were stored last, in which a file looks for its earlier version.
// A row is one block, newest first. It only gives guesses, so it is never synced, and losing it costs only room.
const (
	recentRows      = 256
	recentEntrySize = 48
	perRow          = dirfd.BlockSize / recentEntrySize
)

// recentEntry tells of a file that was stored once. It may be gone.
type recentEntry struct {
	id   [sha256.Size]byte
	size int64
	// start is a checksum of the file's name and first block, and end one of its last block.
	start, end uint32
}

// These two are written out since binary.Encode and Decode would double the time to store a file of shareFrom bytes.
func (s recentEntry) appendTo(row []byte) []byte {
	order := binary.LittleEndian
	return order.AppendUint32(order.AppendUint32(order.AppendUint64(append(row, s.id[:]...), uint64(s.size)), s.start), s.end)
}

func parseRecentEntry(data []byte) recentEntry {
	order := binary.LittleEndian
	return recentEntry{[sha256.Size]byte(data), int64(order.Uint64(data[32:])), order.Uint32(data[40:]), order.Uint32(data[44:])}
}

// binaryID gives zeros for what is no ID.
func binaryID(id string) (sum [sha256.Size]byte) {
	_, _ = hex.Decode(sum[:], []byte(id))
	return sum
}

// blockSum returns the checksum of the block that ends at an offset.
func blockSum(file *os.File, end int64) uint32 {
	var block [dirfd.BlockSize]byte
	n, _ := file.ReadAt(block[:], end-dirfd.BlockSize) // A wrong sum is a bad guess, no more.
	return crc32.ChecksumIEEE(block[:n])
}

// recent is the row in which one staged file belongs. It needs the workspace's lock.
type recent struct {
	// table is nil if it could not be opened, and then every read and write of it fails.
	table *os.File
	own   recentEntry
	row   []recentEntry
}

func (w *Workspace) openRecent(e Entry, staged *os.File) *recent {
	start := blockSum(staged, dirfd.BlockSize) ^ crc32.ChecksumIEEE([]byte(e.Name))
	r := &recent{own: recentEntry{binaryID(e.ID), e.Size, start, blockSum(staged, e.Size)}}
	r.table, _ = os.OpenFile(w.path(recentFile), os.O_RDWR|os.O_CREATE, 0o600)
	var row [perRow * recentEntrySize]byte
	_, _ = r.table.ReadAt(row[:], r.offset()) // What is missing is an empty row.
	for data := range slices.Chunk(row[:], recentEntrySize) {
		if s := parseRecentEntry(data); s.size > 0 {
			r.row = append(r.row, s)
		}
	}
	return r
}

func (r *recent) close() { _ = r.table.Close() }

func (r *recent) offset() int64 { return int64(r.own.start%recentRows) * dirfd.BlockSize }

// guesses returns the IDs of the files that staged seems to start with, the longest first.
func (r *recent) guesses(staged *os.File) (ids []string) {
	var likely []recentEntry
	for _, s := range r.row {
		if s.start == r.own.start && s.size < r.own.size && s.end == blockSum(staged, s.size) {
			likely = append(likely, s)
		}
	}
	slices.SortStableFunc(likely, func(a, b recentEntry) int { return cmp.Compare(b.size, a.size) })
	for _, s := range likely {
		ids = append(ids, hex.EncodeToString(s.id[:]))
	}
	return ids
}

// note puts the staged file first, and drops the version that it grew from, so that one log takes one place.
func (r *recent) note(grewFrom string) {
	var block [dirfd.BlockSize]byte
	row, earlier := r.own.appendTo(block[:0]), binaryID(grewFrom)
	for _, s := range r.row {
		if s != r.own && s.id != earlier && len(row) < perRow*recentEntrySize {
			row = s.appendTo(row)
		}
	}
	_, _ = r.table.WriteAt(block[:], r.offset())
}
