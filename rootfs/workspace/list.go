package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// labelAttribute holds "MIME NAME". It is only a help to people, so a file system may lack it.
const labelAttribute = "user.hutch"

// List returns the stored files and those in quarantine, the oldest first.
func (w *Workspace) List() ([]Entry, error) {
	entries, err := w.entries()
	var label [2 * unix.NAME_MAX]byte
	for i := range entries {
		e := &entries[i]
		e.MIME = "application/octet-stream"
		if n, err := unix.Getxattr(w.path(e.place()), labelAttribute, label[:]); err == nil {
			e.MIME, e.Name, _ = strings.Cut(string(label[:n]), " ")
		}
	}
	return entries, err
}

// entries is List without names and types.
func (w *Workspace) entries() (entries []Entry, _ error) {
	for _, dir := range []string{objectsDir, quarantineDir} {
		files, err := os.ReadDir(w.path(dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, file := range files {
			info, err := file.Info()
			if errors.Is(err, fs.ErrNotExist) || !isID(file.Name()) {
				continue
			} else if err != nil {
				return nil, err
			}
			entries = append(entries, Entry{ID: file.Name(), Size: info.Size(), Stored: info.ModTime().UTC(), Quarantined: dir == quarantineDir})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(a.Stored.Compare(b.Stored), cmp.Compare(a.ID, b.ID)) })
	return entries, nil
}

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
	return w.locked(func(used *int64) error {
		for _, e := range []Entry{{ID: id}, {ID: id, Quarantined: true}} {
			if held := w.charged(e); held > 0 {
				if err := os.Remove(w.path(e.place())); err != nil {
					return err
				}
				*used, missing = *used-held, nil
			}
		}
		return missing
	})
}

// charged returns what the entry counts against the quota now: 0 if it is not there.
func (w *Workspace) charged(e Entry) int64 {
	var stat unix.Stat_t
	if unix.Lstat(w.path(e.place()), &stat) != nil {
		return 0
	}
	return charge(stat.Size)
}

// Prune deletes the files that were last stored before a time, and then the oldest until the rest take at most
// maxBytes. It returns what it deleted.
func (w *Workspace) Prune(before time.Time, maxBytes int64) (removed []Entry, err error) {
	if !w.exists() {
		return nil, nil
	}
	err = w.locked(func(used *int64) error {
		entries, err := w.entries()
		if err != nil {
			return err
		}
		*used = totalCharge(entries)
		for _, e := range entries {
			if !e.Stored.Before(before) && *used <= maxBytes {
				break
			}
			if err := os.Remove(w.path(e.place())); err != nil {
				return err
			}
			*used -= charge(e.Size)
			removed = append(removed, e)
		}
		return nil
	})
	return removed, err
}
