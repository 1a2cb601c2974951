package worktree

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/index"
	"golang.org/x/sys/unix"
)

type repository struct {
	// top ends in a slash.
	top, gitDir string
	// names are sorted, and nil if the index could not be read.
	names  []string
	loaded bool
}

func holds(names []string, name string) bool {
	_, found := slices.BinarySearch(names, name)
	return found
}

func (t *Tree) index(r *repository) ([]string, error) {
	if r.loaded {
		return r.names, nil
	}
	r.loaded = true
	const headerSize = 12
	content := t.readFile(r.gitDir + "/index")
	if t.budget < 0 {
		return nil, errTooLarge
	} else if len(content) < headerSize {
		return nil, nil
	}
	source := &indexReader{content: strings.NewReader(content), count: int(binary.BigEndian.Uint32([]byte(content[8:headerSize]))), budget: &t.budget}
	_ = index.NewDecoder(source).Decode(&source.decoded) // It is stopped after the entries, so only their number tells.
	if t.budget < 0 {
		return nil, errTooLarge
	}
	names := []string{}
	for _, entry := range source.decoded.Entries {
		names = append(names, entry.Name)
	}
	// A split index has entries without a name.
	if slices.Sort(names); len(names) == source.count && !holds(names, "") {
		r.names = names
	}
	return r.names, nil
}

// indexReader feeds a decoder up to the last entry. Each name may repeat the one before, so it also bounds what the
// names grow to.
type indexReader struct {
	content io.Reader
	decoded index.Index
	count   int
	budget  *int
	// charged counts the entries that the budget has paid for, and stalled the bytes read since the last of them.
	charged, stalled int
}

func (r *indexReader) Read(buffer []byte) (int, error) {
	const entryCost = 256
	for _, entry := range r.decoded.Entries[r.charged:] {
		*r.budget -= len(entry.Name) + entryCost
		r.charged, r.stalled = r.charged+1, 0
	}
	if r.charged == r.count && r.decoded.Version != 0 || *r.budget < 0 || r.stalled > 2*unix.PathMax {
		return 0, io.EOF
	}
	n, err := r.content.Read(buffer)
	r.stalled += n
	return n, err
}
