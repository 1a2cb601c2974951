package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
)

const scheme = "workspace://"

// ErrNotFound is the error of a reference that leads to no file.
var ErrNotFound = errors.New("no such file")

// ErrBadRef is the error of a text that is no reference at all.
var ErrBadRef = errors.New("no reference")

// Entry describes a stored file.
type Entry struct {
	// ID is the SHA-256 of the content, in hex.
	ID   string `json:"id"`
	Size int64  `json:"size"`
	// Name, MIME and Stored are from the last time that a job made this content.
	Name   string    `json:"name"`
	MIME   string    `json:"mime"`
	Stored time.Time `json:"stored_at"`
	// Quarantined marks a file that a virus scanner should have seen and did not.
	Quarantined bool `json:"quarantined"`
}

// Ref returns the entry's reference: workspace://ID#MIME.
func (e Entry) Ref() string { return scheme + e.ID + "#" + e.MIME }

// place returns where the entry is if it is stored whole, below the workspace's folder.
func (e Entry) place() string {
	if e.Quarantined {
		return quarantineDir + "/" + e.ID
	}
	return objectsDir + "/" + e.ID
}

func isID(text string) bool {
	return len(text) == 2*sha256.Size && strings.Trim(text, "0123456789abcdef") == ""
}

// parseRef returns the ID in a reference. A bare ID is one too.
func parseRef(ref string) (string, error) {
	id, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(ref)), scheme), "#")
	if !isID(id) {
		return "", fmt.Errorf("%.120q is %w: give a file's workspace_ref (%sID#MIME) or its whole ID", ref, ErrBadRef, scheme)
	}
	return id, nil
}

// Read opens the file that a reference leads to, once it has checked that the content is what was stored.
func (w *Workspace) Read(ctx context.Context, ref string) (*os.File, error) {
	return w.read(ctx, ref, false)
}

// ReadQuarantined is Read for a file in quarantine, which may hold a virus.
func (w *Workspace) ReadQuarantined(ctx context.Context, ref string) (*os.File, error) {
	return w.read(ctx, ref, true)
}

func (w *Workspace) read(ctx context.Context, ref string, quarantined bool) (*os.File, error) {
	id, err := parseRef(ref)
	if err != nil {
		return nil, err
	}
	wanted := Entry{ID: id, Quarantined: quarantined}
	file, err := w.open(ctx, wanted)
	if err == nil || ctx.Err() != nil {
		return file, err
	}
	// Another process may have moved the content meanwhile. What is found while none can is final.
	if ledger, err := os.Open(w.path(ledgerFile)); err == nil {
		defer ledger.Close()
		if err := flock(ledger, unix.LOCK_SH); err != nil {
			return nil, err
		}
	}
	return w.open(ctx, wanted)
}

func (w *Workspace) open(ctx context.Context, wanted Entry) (*os.File, error) {
	file, err := os.Open(w.path(wanted.place()))
	if errors.Is(err, fs.ErrNotExist) && !wanted.Quarantined {
		file, err = w.openPrefix(ctx, wanted.ID)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, w.errNotFound(wanted)
	} else if err != nil {
		return nil, err
	}
	if err := w.verify(ctx, file, wanted.ID); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (w *Workspace) verify(ctx context.Context, file *os.File, id string) error {
	sum := sha256.New()
	if _, err := io.Copy(sum, dirfd.Interruptible(ctx, file)); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != id {
		return w.errDamaged(id)
	}
	_, err := file.Seek(0, io.SeekStart)
	return err
}

func (w *Workspace) errDamaged(id string) error {
	return fmt.Errorf("file %s of workspace %q was damaged on disk: run the job that made it again", id, w.name)
}

func (w *Workspace) errNotFound(e Entry) error {
	advice := "it was removed, or is in another workspace (see \"hutch workspace ls --all\")"
	if _, err := os.Lstat(w.path(Entry{ID: e.ID, Quarantined: !e.Quarantined}.place())); e.Quarantined && (err == nil || w.isPrefix(e.ID)) {
		advice = "it is not in quarantine, so leave out --quarantine"
	} else if err == nil {
		advice = "it was not scanned and is in quarantine, from which only \"hutch workspace cat --quarantine\" takes it"
	}
	return fmt.Errorf("%w as %s in workspace %q: %s", ErrNotFound, e.ID, w.name, advice)
}
