package workspace

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/hutch/hutch/internal/durable"
)

// lengths holds, for each grown file, the sizes of its prefixes in rising order.
type lengths map[string][]int64

func lengthsOf(entries []held) lengths {
	l := lengths{}
	for _, h := range entries {
		if h.grown != "" {
			l[h.grown] = append(l[h.grown], h.Size)
		}
	}
	for _, sizes := range l {
		slices.Sort(sizes)
	}
	return l
}

// longest returns how much of a grown file is needed, and what that counts against the quota.
func (l lengths) longest(grown string) (size, charged int64) {
	if sizes := l[grown]; len(sizes) > 0 {
		return sizes[len(sizes)-1], charge(sizes[len(sizes)-1])
	}
	return 0, 0
}

// drop forgets an entry, and returns how much more a trim now frees.
func (l lengths) drop(h held) int64 {
	_, before := l.longest(h.grown)
	if i, found := slices.BinarySearch(l[h.grown], h.Size); found {
		l[h.grown] = slices.Delete(l[h.grown], i, i+1)
	}
	_, after := l.longest(h.grown)
	return before - after
}

// trim cuts each grown file down to its longest prefix, or deletes it. That needs no free room. It returns what the
// grown files count against the quota now, and how much less that is than before. It needs the lock.
func (w *Workspace) trim(needed lengths) (kept, freed int64, _ error) {
	files, err := w.entriesIn(grownDir)
	if err != nil {
		return 0, 0, err
	}
	// No power cut may bring back a record whose bytes are gone.
	if err := durable.Sync(w.path(prefixesDir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, 0, err
	}
	for _, file := range files {
		size, charged := needed.longest(file.ID)
		switch {
		case size == 0:
			charged, err = 0, os.Remove(w.path(grownDir, file.ID))
		case size < file.Size:
			err = os.Truncate(w.path(grownDir, file.ID), size)
		default:
			charged = charge(file.Size)
		}
		if err != nil {
			return 0, 0, err
		}
		kept, freed = kept+charged, freed+charge(file.Size)-charged
	}
	return kept, freed, nil
}

// recount clears what a change left that stopped half way, and returns the entries and what they count against the
// quota. It needs the lock.
func (w *Workspace) recount() (entries []held, used int64, _ error) {
	entries, doubles, err := w.entries()
	if err != nil {
		return nil, 0, err
	}
	// The whole file is the one to keep, since it may have come to mend the prefix. Its name must be on disk first.
	for _, h := range doubles {
		if err := durable.Sync(w.path(objectsDir)); err != nil {
			return nil, 0, err
		}
		if err := os.Remove(w.path(h.dir, h.ID)); err != nil {
			return nil, 0, err
		}
	}
	kept, _, err := w.trim(lengthsOf(entries))
	return entries, kept + totalCharge(entries), err
}

// charge leaves out the grown file of a prefix, which counts once for all of them.
func (h held) charge() int64 {
	if h.dir == prefixesDir {
		return recordCharge
	}
	return charge(h.Size)
}

func totalCharge(entries []held) (total int64) {
	for _, h := range entries {
		total += h.charge()
	}
	return total
}
