package workspace

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/hutch/hutch/internal/durable"
)

const (
	// shareFrom is the size below which a file is not worth the search for an earlier version.
	shareFrom = 32 << 10
	// maxCompared bounds the reading for a file that grows and also changes in the middle.
	maxCompared = 4
)

// base is stored content that a staged file may have the same start as.
type base struct {
	id string
	// grown is empty for a whole file.
	grown, path string
	size        int64
}

func (w *Workspace) findBase(id string) (b base, found bool) {
	b = base{id: id, path: w.path(objectsDir, id)}
	if p, _ := w.readPrefix(id); p.grown != "" {
		b.grown, b.path = p.grown, w.path(grownDir, p.grown)
	}
	info, err := os.Lstat(b.path)
	if err != nil {
		return base{}, false
	}
	b.size = info.Size()
	return b, true
}

// agreesWith reports whether the shorter of the two is the start of the other.
func (b base) agreesWith(staged *os.File, size int64) bool {
	stored, err := os.Open(b.path)
	if err != nil {
		return false
	}
	defer stored.Close()
	const piece = 64 << 10
	ours, theirs := make([]byte, piece), make([]byte, piece)
	for offset, end := int64(0), min(size, b.size); offset < end; offset += piece {
		n := min(piece, end-offset)
		_, ourErr := staged.ReadAt(ours[:n], offset)
		_, theirErr := stored.ReadAt(theirs[:n], offset)
		if ourErr != nil || theirErr != nil || !bytes.Equal(ours[:n], theirs[:n]) {
			return false
		}
	}
	return true
}

// publishLarge stores a file as a prefix if it is one already, or if it grew from a stored file, and otherwise whole.
func (w *Workspace) publishLarge(from stage, e Entry, used *int64) error {
	staged, err := os.Open(filepath.Join(from.Name(), stagedName(e)))
	if err != nil {
		return err
	}
	defer staged.Close()
	// A record must hold the true size, whatever the caller said.
	if e.Size, err = staged.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	recent := w.openRecent(e, staged)
	defer recent.close()
	guesses, wasPrefix := recent.guesses(staged), w.isPrefix(e.ID)
	if wasPrefix {
		guesses = []string{e.ID}
	}
	if guesses != nil && w.charged(e) > 0 {
		guesses = nil // It is here whole, and stays so.
	}
	b, shares := w.chooseBase(guesses, staged, e.Size)
	if shares {
		err = w.share(from, e, b, used)
	} else {
		err = w.publishWhole(from, e, used)
	}
	if err == nil {
		recent.note(b.id)
	}
	// What failed half way is cleared, and so is a damaged prefix that a whole file has just replaced.
	if shares && err != nil && !errors.Is(err, errQuota) || !shares && wasPrefix {
		if _, total, err := w.recount(); err == nil {
			*used = total
		}
	}
	return err
}

func (w *Workspace) chooseBase(ids []string, staged *os.File, size int64) (_ base, found bool) {
	compared := 0
	for _, id := range ids {
		if b, stored := w.findBase(id); stored {
			// A whole file that is not the shorter was damaged, and the staged one could not stand in for it.
			if (b.grown != "" || b.size < size) && b.agreesWith(staged, size) {
				return b, true
			}
			if compared++; compared == maxCompared {
				break
			}
		}
	}
	return base{}, false
}

// share makes e and b prefixes of one grown file. Each step is on disk before the next, and leaves every entry whole:
// the grown file only gains bytes, a record comes after its bytes, and a whole file goes after its record has come.
func (w *Workspace) share(from stage, e Entry, b base, used *int64) error {
	needed := charge(max(e.Size, b.size)) - charge(b.size)
	if b.id != e.ID {
		needed += recordCharge
	}
	grown, wasWhole := b.grown, b.grown == ""
	if wasWhole {
		grown, needed = newGrownName(), needed+recordCharge
	}
	if needed > 0 && *used+needed > w.Quota() {
		return w.errFull()
	}
	if err := w.allowPrefixes(); err != nil {
		return err
	}
	*used += needed
	if wasWhole || e.Size > b.size {
		if err := os.Rename(filepath.Join(from.Name(), stagedName(e)), w.path(grownDir, grown)); err != nil {
			return err
		}
		if err := durable.Sync(w.path(grownDir)); err != nil {
			return err
		}
	}
	if err := w.writePrefix(from, Entry{ID: e.ID, Size: e.Size, Name: e.Name, MIME: e.MIME}, grown); err != nil || !wasWhole {
		return err
	}
	info, err := os.Lstat(b.path)
	if err != nil {
		return err
	}
	earlier := Entry{ID: b.id, Size: b.size, Stored: info.ModTime()}
	earlier.readLabel(b.path)
	if err := w.writePrefix(from, earlier, grown); err != nil {
		return err
	}
	return os.Remove(b.path)
}

// newGrownName is no ID of a version, which could be removed and then grow another way while this file is in use.
func newGrownName() string {
	var name [32]byte
	rand.Read(name[:])
	return hex.EncodeToString(name[:])
}
