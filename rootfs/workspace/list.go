package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// labelAttribute holds "MIME NAME". It is only a help to people, so a file system may lack it.
const labelAttribute = "user.hutch"

func (e Entry) label() []byte { return []byte(e.MIME + " " + e.Name) }

func (e *Entry) readLabel(path string) {
	var label [2 * unix.NAME_MAX]byte
	e.MIME = "application/octet-stream"
	if n, err := unix.Getxattr(path, labelAttribute, label[:]); err == nil {
		e.MIME, e.Name, _ = strings.Cut(string(label[:n]), " ")
	}
}

// held is an entry without its name and type, and where it is.
type held struct {
	Entry
	dir string
	// grown is for an entry in prefixesDir.
	grown string
}

// List returns the stored files and those in quarantine, the oldest first.
func (w *Workspace) List() (entries []Entry, _ error) {
	all, _, err := w.entries()
	for _, h := range all {
		h.readLabel(w.path(h.dir, h.ID))
		entries = append(entries, h.Entry)
	}
	return entries, err
}

// entries returns what is stored, the oldest first, and apart from that the prefixes that are also there whole.
func (w *Workspace) entries() (all, doubles []held, _ error) {
	whole := map[string]bool{}
	// In this order, a file that becomes a prefix meanwhile is seen at least once.
	for _, dir := range []string{objectsDir, prefixesDir, quarantineDir} {
		found, err := w.entriesIn(dir)
		if err != nil {
			return nil, nil, err
		}
		for _, h := range found {
			if dir == prefixesDir && whole[h.ID] {
				doubles = append(doubles, h)
			} else {
				all, whole[h.ID] = append(all, h), dir == objectsDir
			}
		}
	}
	// Versions that were stored within one tick of the clock came in the order of their sizes.
	slices.SortFunc(all, func(a, b held) int {
		return cmp.Or(a.Stored.Compare(b.Stored), cmp.Compare(a.Size, b.Size), cmp.Compare(a.ID, b.ID))
	})
	return all, doubles, nil
}

func (w *Workspace) entriesIn(dir string) (found []held, _ error) {
	files, err := os.ReadDir(w.path(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if !isID(file.Name()) {
			continue
		}
		var p prefix
		info, err := file.Info()
		if err == nil && dir == prefixesDir {
			p, err = w.readPrefix(file.Name())
		} else if err == nil {
			p.size = info.Size()
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		e := Entry{ID: file.Name(), Size: p.size, Stored: info.ModTime().UTC(), Quarantined: dir == quarantineDir}
		found = append(found, held{e, dir, p.grown})
	}
	return found, nil
}
