package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hutch/hutch/internal/durable"
)

// Remove deletes the file that a reference leads to, from the quarantine too.
func (w *Workspace) Remove(ref string) error {
	id, err := parseRef(ref)
	if err != nil {
		return err
	}
	missing := w.errNotFound(Entry{ID: id})
	if !w.exists() {
		return missing
	}
	err = w.removing(func(used *int64) error {
		for _, e := range []Entry{{ID: id}, {ID: id, Quarantined: true}} {
			if held := w.charged(e); held > 0 {
				if err := os.Remove(w.path(e.place())); err != nil {
					return err
				}
				*used, missing = *used-held, nil
			}
		}
		if !w.isPrefix(id) {
			return nil
		}
		missing = nil
		return w.removePrefix(id, used)
	})
	if err != nil {
		return err
	}
	return missing
}

func (w *Workspace) removePrefix(id string, used *int64) error {
	p, _ := w.readPrefix(id) // One that cannot be read can still be removed.
	if err := os.Remove(w.path(prefixesDir, id)); err != nil {
		return err
	}
	*used -= recordCharge
	// A longer version needs all of its bytes.
	if info, err := os.Lstat(w.path(grownDir, p.grown)); err == nil && !info.IsDir() && info.Size() > p.size {
		return nil
	}
	left, err := w.entriesIn(prefixesDir)
	if err != nil {
		return err
	}
	_, freed, err := w.trim(lengthsOf(left))
	*used -= freed
	return err
}

// Prune deletes the files that were last stored before a time, and then the oldest until the rest take at most
// maxBytes. It returns what it deleted.
func (w *Workspace) Prune(before time.Time, maxBytes int64) (removed []Entry, err error) {
	if !w.exists() {
		return nil, nil
	}
	err = w.removing(func(used *int64) error {
		entries, total, err := w.recount()
		if err != nil {
			return err
		}
		*used = total
		needed := lengthsOf(entries)
		for _, h := range entries {
			if !h.Stored.Before(before) && *used <= maxBytes {
				break
			}
			if err := os.Remove(w.path(h.dir, h.ID)); err != nil {
				return err
			}
			*used -= h.charge() + needed.drop(h)
			removed = append(removed, h.Entry)
		}
		if len(removed) == len(entries) {
			if err := os.Remove(w.path(recentFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		// A grown file that was damaged may be shorter than its records say, so the disk has the last word.
		kept, _, err := w.trim(needed)
		*used = kept + totalCharge(entries[len(removed):])
		return err
	})
	return removed, err
}

// removing is locked with an empty stage, which tells a sweep if this process dies before it has trimmed.
func (w *Workspace) removing(change func(used *int64) error) error {
	// On a full disk there is none, and the next user of the workspace trims.
	if s, err := newStage(filepath.Dir(w.dir)); err == nil {
		defer s.remove()
	}
	if err := w.locked(change); err != nil {
		return err
	}
	// No power cut may bring back what was removed.
	for _, dir := range []string{objectsDir, quarantineDir, prefixesDir} {
		if err := durable.Sync(w.path(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
