// Package store keeps sessions on disk, in a folder that only their owner can enter:
//
//	sessions/ID/session.json    the Record; a folder without one is a session being made or removed
//	sessions/ID/socket          where the supervisor listens
//	sessions/ID/files*/         the sandbox's disk and baselines; a rollback makes another
//	sessions/ID/layers/         holds the layers that it needs
//	sessions/ID/processes/      the table of its processes
//	sessions/ID/contexts.json   its named interpreters
//	sessions/ID/output*         what background processes printed
//	sessions/ID/supervisor.log  why a supervisor crashed
//	sessions/layers/            the layers of all checkpoints
//	sessions/expired/ID         tells an expired id from an unknown one
//
// Whoever holds the lock on a session's folder owns it. That is its supervisor for as long as one lives.
package store

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/runtime/job"
)

const (
	idBytes = 8
	// expiredMemory is how long an expired id is told from an unknown one.
	expiredMemory = 7 * 24 * time.Hour
)

// Folder is the place of one session, which need not exist.
type Folder struct{ Home, ID string }

func root(home string) string { return filepath.Join(home, "sessions") }

// Path returns the path of the folder, or of a name in it.
func (f Folder) Path(name ...string) string {
	return filepath.Join(append([]string{root(f.Home), f.ID}, name...)...)
}

// Socket returns the socket's address by way of the open folder, since an address may have only 107 bytes.
func Socket(folder *os.File) string {
	return dirfd.Path(folder.Fd()) + "/socket"
}

func isID(id string) bool {
	return len(id) == 2*idBytes && strings.Trim(id, "0123456789abcdef") == ""
}

// New makes the folder of a new session, and returns its lock.
func New(home string) (Folder, *os.File, error) {
	// The sandbox's root must be able to pass through the home, though never through the sessions.
	if err := os.MkdirAll(home, 0o711); err != nil {
		return Folder{}, nil, err
	}
	for {
		var id [idBytes]byte
		_, _ = rand.Read(id[:]) // It never fails.
		f := Folder{Home: home, ID: hex.EncodeToString(id[:])}
		if err := os.MkdirAll(f.Path(), 0o700); err != nil {
			return f, nil, err
		}
		// Until it is locked, a sweep may take the folder for a leftover.
		if lock, err := f.Lock(); lock != nil || err != nil && !errors.Is(err, fs.ErrNotExist) {
			return f, lock, err
		}
	}
}

// All returns the folder of every session.
func All(home string) ([]Folder, error) {
	entries, err := os.ReadDir(root(home))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var folders []Folder
	for _, entry := range entries {
		if isID(entry.Name()) {
			folders = append(folders, Folder{Home: home, ID: entry.Name()})
		}
	}
	return folders, err
}

// Open opens the folder of a session that the caller names.
func (f Folder) Open() (*os.File, error) {
	if !isID(f.ID) {
		return nil, f.Missing()
	}
	folder, err := f.open()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, f.Missing()
	case errors.Is(err, fs.ErrPermission):
		return nil, job.Invalid("session_unknown", "the sessions in %s are another user's: set $HUTCH_HOME to a folder of your own", f.Home)
	}
	return folder, err
}

func (f Folder) open() (*os.File, error) {
	return os.OpenFile(f.Path(), os.O_RDONLY|unix.O_DIRECTORY, 0)
}

// Lock makes the caller the session's owner until the file is closed. It returns nil if there is an owner.
func (f Folder) Lock() (*os.File, error) { return f.lock(unix.LOCK_EX) }

// Owned reports whether the session has an owner. Two who ask at once do not take each other for one.
func (f Folder) Owned() bool {
	lock, err := f.lock(unix.LOCK_SH)
	if lock != nil {
		_ = lock.Close()
	}
	return lock == nil && err == nil
}

func (f Folder) lock(how int) (*os.File, error) {
	folder, err := f.open()
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(folder.Fd()), how|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, folder.Close()
	}
	if err == nil {
		_, err = os.Lstat(f.Path()) // The last owner may have removed it.
	}
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

// Retire makes the session unknown, or expired, at one stroke. Only its owner may call it.
func (f Folder) Retire(expired bool) error {
	if expired {
		// On a full disk it matters more to free the space than to remember why.
		if os.MkdirAll(filepath.Dir(f.tombstone()), 0o700) == nil {
			_ = os.WriteFile(f.tombstone(), nil, 0o600)
		}
	}
	if err := os.Remove(f.Path(recordName)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return durable.Sync(f.Path()) // No power cut may bring back a session whose files are gone.
}

// Delete removes what is left of a retired session, whose sandbox must be gone.
func (f Folder) Delete() error { return errors.Join(os.RemoveAll(f.Path()), SweepLayers(f.Home)) }

func (f Folder) tombstone() string { return filepath.Join(root(f.Home), "expired", f.ID) }

// Missing returns the error for a session that is not there.
func (f Folder) Missing() error {
	if _, err := os.Lstat(f.tombstone()); isID(f.ID) && err == nil {
		return f.Expired()
	}
	return job.Invalid("session_unknown", "there is no session %.40q: see \"hutch session ls\", or create one", f.ID)
}

// Expired returns the error for a session whose time is up.
func (f Folder) Expired() error {
	return job.Invalid("session_expired", "session %s has expired, and its files are gone: create one with a longer --ttl", f.ID)
}

// ForgetExpired drops the ids that expired long ago.
func ForgetExpired(home string) {
	folder := filepath.Join(root(home), "expired")
	entries, _ := os.ReadDir(folder) // What stays is an empty file, which the next call finds again.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > expiredMemory {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}
