package changes

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/hutch/hutch/internal/dirfd"
)

const (
	// A saved snapshot is this mark, a byte for the version, the records, and their CRC-32.
	savedMark     = "hutch snapshot\n"
	savedVersion  = 1
	savedOverhead = len(savedMark) + 1 + crc32.Size

	// memoryLimit is the size from which a snapshot is kept in a file, so that an idle session stays small.
	memoryLimit = 256 << 10
)

// errNewerFormat is the error of loading a snapshot that a later release saved.
var errNewerFormat = errors.New("it was written by a newer hutch: upgrade this one")

// Snapshot is the state of an upper dir at one time. The zero Snapshot is an empty upper: the image as it is.
type Snapshot struct {
	// The records are in data, or in file from start on.
	data  []byte
	file  *os.File
	start int64
	size  int64
	// listings are in the order of the records. They are not saved.
	listings []listing
}

func (s *Snapshot) records() *io.SectionReader {
	if s.file == nil {
		return io.NewSectionReader(bytes.NewReader(s.data), 0, s.size)
	}
	return io.NewSectionReader(s.file, s.start, s.size)
}

// Close frees the snapshot.
func (s *Snapshot) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

// Save writes the snapshot in the form that [Load] reads.
func (s *Snapshot) Save(w io.Writer) error {
	if _, err := w.Write(append([]byte(savedMark), savedVersion)); err != nil {
		return err
	}
	sum := crc32.NewIEEE()
	buffer := make([]byte, min(s.size+1, memoryLimit))
	if _, err := io.CopyBuffer(io.MultiWriter(w, sum), s.records(), buffer); err != nil {
		return err
	}
	_, err := w.Write(sum.Sum(nil))
	return err
}

// Load opens a saved snapshot, and checks that it is whole.
func Load(path string) (*Snapshot, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{file: file, start: int64(len(savedMark) + 1)}
	if err := s.check(); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return s, nil
}

func (s *Snapshot) check() error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	s.size = info.Size() - int64(savedOverhead)
	header, trailer := make([]byte, s.start), make([]byte, crc32.Size)
	if _, err := s.file.ReadAt(header, 0); err != nil || s.size < 0 || !bytes.HasPrefix(header, []byte(savedMark)) {
		return errDamaged
	}
	if header[len(savedMark)] > savedVersion {
		return errNewerFormat
	}
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, s.records()); err != nil {
		return err
	}
	if _, err := s.file.ReadAt(trailer, s.start+s.size); err != nil || binary.BigEndian.Uint32(trailer) != sum.Sum32() {
		return errDamaged
	}
	return nil
}

// recorder builds a snapshot. It writes nothing for as long as the records repeat those of the previous one.
type recorder struct {
	spillDir string
	previous *Snapshot
	// repeated is the first record of previous that has not been repeated. It is nil after the first difference.
	repeated *cursor
	next     Snapshot
}

func (r *recorder) add(next record) error {
	if r.repeated != nil && bytes.Equal(r.repeated.current, next) {
		r.repeated.advance()
		return nil
	}
	if err := r.diverge(); err != nil {
		return err
	}
	_, err := r.Write(next)
	return err
}

// size is that of the records so far.
func (r *recorder) size() int64 {
	if r.repeated != nil {
		return r.repeated.offset
	}
	return r.next.size
}

// diverge makes up for the records that were not written.
func (r *recorder) diverge() error {
	if r.repeated == nil {
		return nil
	}
	length := r.repeated.offset
	r.repeated = nil
	_, err := io.CopyN(r, r.previous.records(), length)
	return err
}

func (r *recorder) Write(records []byte) (int, error) {
	r.next.data = append(r.next.data, records...)
	r.next.size += int64(len(records))
	if len(r.next.data) < memoryLimit {
		return len(records), nil
	}
	return len(records), r.spill()
}

func (r *recorder) spill() (err error) {
	if r.next.file == nil {
		if r.next.file, err = dirfd.Scratch(r.spillDir); err != nil {
			return err
		}
	}
	_, err = r.next.file.Write(r.next.data)
	r.next.data = r.next.data[:0]
	return err
}

// finish returns the new snapshot, or the previous one itself if they are equal.
func (r *recorder) finish() (*Snapshot, error) {
	if r.repeated != nil && r.repeated.offset == r.previous.size {
		return r.previous, nil
	}
	err := r.diverge()
	if err == nil && r.next.file != nil {
		err = r.spill()
		r.next.data = nil
	}
	finished := r.next
	return &finished, err
}
