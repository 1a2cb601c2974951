package workspace

import (
	"cmp"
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
	recentRows   = 256
	sightingSize = 48
	perRow       = dirfd.BlockSize / sightingSize
)

// sighting tells of a file that was stored once. It may be gone.
type sighting struct {
	ID   [32]byte
	Size int64
	// Start is a checksum of the file's name and first block, and End one of its last block.
	Start, End uint32
}

func (s sighting) id() string { return hex.EncodeToString(s.ID[:]) }

// blockSum returns the checksum of the block that ends at an offset.
func blockSum(file *os.File, end int64) uint32 {
	var block [dirfd.BlockSize]byte
	n, _ := file.ReadAt(block[:], end-dirfd.BlockSize) // A wrong sum is a bad guess, no more.
	return crc32.ChecksumIEEE(block[:n])
}

// recent is the row in which one staged file belongs. It needs the workspace's lock.
type recent struct {
	path string
	own  sighting
	row  []sighting
}

func (w *Workspace) readRecent(e Entry, staged *os.File) *recent {
	r := &recent{path: w.path(recentFile), row: make([]sighting, perRow)}
	r.own = sighting{Size: e.Size, Start: blockSum(staged, dirfd.BlockSize) ^ crc32.ChecksumIEEE([]byte(e.Name)), End: blockSum(staged, e.Size)}
	_, _ = hex.Decode(r.own.ID[:], []byte(e.ID)) // Add has checked it.
	if table, err := os.Open(r.path); err == nil {
		defer table.Close()
		var block [dirfd.BlockSize]byte
		_, _ = table.ReadAt(block[:], r.offset()) // What is missing is an empty row.
		_, _ = binary.Decode(block[:], binary.LittleEndian, r.row)
	}
	r.row = slices.DeleteFunc(r.row, func(s sighting) bool { return s.Size <= 0 })
	return r
}

func (r *recent) offset() int64 { return int64(r.own.Start%recentRows) * dirfd.BlockSize }

// guesses returns the IDs of the files that staged seems to start with, the longest first.
func (r *recent) guesses(staged *os.File) (ids []string) {
	for _, s := range slices.SortedStableFunc(slices.Values(r.row), func(a, b sighting) int { return cmp.Compare(b.Size, a.Size) }) {
		if s.Start == r.own.Start && s.Size < r.own.Size && s.End == blockSum(staged, s.Size) {
			ids = append(ids, s.id())
		}
	}
	return ids
}

// note puts the staged file first, and drops the version that it grew from, so that one log takes one place.
func (r *recent) note(grewFrom string) {
	row := slices.Insert(slices.DeleteFunc(r.row, func(s sighting) bool { return s == r.own || s.id() == grewFrom }), 0, r.own)
	var block [dirfd.BlockSize]byte
	_, _ = binary.Encode(block[:], binary.LittleEndian, row[:min(len(row), perRow)])
	if table, err := os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = table.WriteAt(block[:], r.offset())
		_ = table.Close()
	}
}
