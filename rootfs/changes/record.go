package changes

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"iter"

	"golang.org/x/sys/unix"
)

// A snapshot is a stream of records in the order of a depth-first walk by name, so that writing and comparing
// snapshots of any size takes constant memory. A record is, in little-endian:
//
//	length:2 depth:4 mode:2 flags:1 nameLength:1 name, then
//	for a file  size:8 inode:8 ctime:8 [digest:32]
//	for a link  its target
//	for a folder of the image that was renamed, its redirect
const (
	headerSize    = 10
	fileStatSize  = 24
	maxRecordSize = 8 << 10
)

type flags uint8

const (
	whiteout flags = 1 << iota
	opaque
	unexamined
	// settled marks a file that cannot change from now on without getting another ctime.
	settled
)

var errDamaged = errors.New("the record of earlier files is damaged")

// entry is one name of the upper dir, as a record holds it.
type entry struct {
	Version
	flags    flags
	inode    uint64
	ctime    int64
	redirect string
}

// stillHolds reports whether e is a file that is sure to have the same content as when it was read.
func (e *entry) stillHolds(now *unix.Stat_t) bool {
	return e.flags&settled != 0 && e.Mode == now.Mode && e.Size == now.Size && e.inode == now.Ino && e.ctime == now.Ctim.Nano()
}

func (e *entry) appendRecord(to []byte, depth int, name string) record {
	start := len(to)
	to = binary.LittleEndian.AppendUint32(append(to, 0, 0), uint32(depth))
	to = binary.LittleEndian.AppendUint16(to, uint16(e.Mode))
	to = append(append(to, byte(e.flags), byte(len(name))), name...)
	if e.IsFile() {
		to = binary.LittleEndian.AppendUint64(to, uint64(e.Size))
		to = binary.LittleEndian.AppendUint64(to, e.inode)
		to = binary.LittleEndian.AppendUint64(to, uint64(e.ctime))
		if e.digested {
			to = append(to, e.Digest[:]...)
		}
	}
	to = append(append(to, e.Target...), e.redirect...)
	binary.LittleEndian.PutUint16(to[start:], uint16(len(to)-start))
	return to
}

type record []byte

func (r record) depth() int      { return int(binary.LittleEndian.Uint32(r[2:])) }
func (r record) name() []byte    { return r[headerSize : headerSize+int(r[9])] }
func (r record) mode() uint32    { return uint32(binary.LittleEndian.Uint16(r[6:])) }
func (r record) isDir() bool     { return r.mode()&unix.S_IFMT == unix.S_IFDIR }
func (r record) isSettled() bool { return flags(r[8])&settled != 0 }

func (r record) entry() entry {
	e := entry{Version: Version{Mode: r.mode()}, flags: flags(r[8])}
	rest := r[headerSize+len(r.name()):]
	if e.IsDir() {
		e.redirect = string(rest)
		return e
	} else if !e.IsFile() {
		e.Target = string(rest)
		return e
	}
	e.Size = int64(binary.LittleEndian.Uint64(rest))
	e.inode = binary.LittleEndian.Uint64(rest[8:])
	e.ctime = int64(binary.LittleEndian.Uint64(rest[16:]))
	e.digested = copy(e.Digest[:], rest[fileStatSize:]) > 0
	return e
}

// cursor reads a snapshot's records in order.
type cursor struct {
	source *bufio.Reader
	// current is nil at the end, and valid until the cursor moves.
	current record
	// offset is where current starts.
	offset int64
	err    error
}

func (s *Snapshot) cursor() *cursor {
	c := &cursor{}
	if s.size > 0 {
		c.source = bufio.NewReaderSize(s.records(), int(min(s.size, 8*maxRecordSize)))
		c.advance()
	}
	return c
}

func (c *cursor) advance() {
	_, _ = c.source.Discard(len(c.current)) // These bytes are in the buffer.
	c.offset += int64(len(c.current))
	c.current = nil
	length, err := c.source.Peek(2)
	if errors.Is(err, io.EOF) && len(length) == 0 {
		return
	}
	var next record
	if err == nil {
		next, err = c.source.Peek(int(binary.LittleEndian.Uint16(length)))
	}
	if err != nil || len(next) < headerSize {
		c.err = errors.Join(errDamaged, err)
		return
	}
	c.current = next
}

// peek passes what is left of deeper folders, and returns the next record of the folder whose entries are at depth.
// It returns nil when that folder has no more.
func (c *cursor) peek(depth int) record {
	for c.current != nil && c.current.depth() > depth {
		c.advance()
	}
	if c.current == nil || c.current.depth() < depth {
		return nil
	}
	return c.current
}

// seek moves past the entries before name, in the folder whose entries are at depth, and reports whether name is next.
func (c *cursor) seek(depth int, name string) bool {
	for r := c.peek(depth); r != nil; r = c.peek(depth) {
		if string(r.name()) >= name {
			return string(r.name()) == name
		}
		c.advance()
	}
	return false
}

// take is seek, and moves past the entry too.
func (c *cursor) take(depth int, name string) (found entry, ok bool) {
	if ok = c.seek(depth, name); ok {
		found = c.current.entry()
		c.advance()
	}
	return found, ok
}

// names yields the names that are left in the folder whose entries are at depth. The caller may take each.
func (c *cursor) names(depth int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for r := c.peek(depth); r != nil; r = c.peek(depth) {
			at := c.offset
			if !yield(string(r.name())) {
				return
			} else if c.offset == at {
				c.advance()
			}
		}
	}
}
