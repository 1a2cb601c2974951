package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

const (
	recordName = "session.json"
	// Version 1 is version 2 without checkpoints, pauses and secrets.
	formatVersion = 2
)

// Record is all that it takes to start a session again on its files.
type Record struct {
	Version   int       `json:"version"`
	CreatedAt time.Time `json:"created_at"`
	// ExpiresAt is zero for never.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Idle, unless it is zero, ends the session so long after UsedAt too. UsedAt is the time of the record's file,
	// which takes no sync to move.
	Idle   job.Duration `json:"idle,omitempty"`
	UsedAt time.Time    `json:"-"`
	// Job has its defaults filled in but for Collect, and no inputs or setup.
	Job         job.Job     `json:"job"`
	ImageDigest string      `json:"image_digest"`
	Rules       job.Options `json:"rules,omitzero"`
	Paused      bool        `json:"paused,omitempty"`
	ForkedFrom  string      `json:"forked_from,omitempty"`
	// Secrets are saved without their values.
	Secrets []job.Secret `json:"secrets,omitempty"`

	Labels map[string]string `json:"labels,omitempty"`

	// Files names the folder of the sandbox's disk, unless that is the first. Mounted is the layer that lies below the disk,
	// and Last the one that the next checkpoint builds on.
	Files       string       `json:"files,omitempty"`
	Mounted     string       `json:"mounted,omitempty"`
	Last        string       `json:"last,omitempty"`
	Checkpoints []Checkpoint `json:"checkpoints,omitempty"`

	// PID is that of the supervisor that last ran.
	PID int `json:"pid"`
}

// End returns when the session ends unless it is used or extended. Zero is never.
func (r Record) End() time.Time {
	idleEnd := r.UsedAt.Add(time.Duration(r.Idle)).UTC().Truncate(time.Millisecond)
	if r.Idle != 0 && (r.ExpiresAt.IsZero() || idleEnd.Before(r.ExpiresAt)) {
		return idleEnd
	}
	return r.ExpiresAt
}

// Expired reports whether the session's time is up.
func (r Record) Expired() bool { return !r.End().IsZero() && !time.Now().Before(r.End()) }

// MarkUsed notes that the session is in use now, and returns that time.
func (f Folder) MarkUsed() time.Time {
	now := time.Now()
	_ = os.Chtimes(f.Path(recordName), now, now) // The supervisor goes by its own copy.
	return now
}

// HasRecord is false only for a session that is certainly not whole.
func (f Folder) HasRecord() bool {
	_, err := os.Lstat(f.Path(recordName))
	return !errors.Is(err, fs.ErrNotExist)
}

// Load reads the session's Record.
func (f Folder) Load() (Record, error) {
	data, err := os.ReadFile(f.Path(recordName))
	if errors.Is(err, fs.ErrNotExist) {
		return Record{}, f.Missing()
	} else if err != nil {
		return Record{}, err
	}
	var r Record
	err = json.Unmarshal(data, &r)
	switch {
	case r.Version > formatVersion:
		return Record{}, job.Invalid("session_version", "session %s has format version %d, and this hutch reads %d: upgrade hutch", f.ID, r.Version, formatVersion)
	case err == nil && r.Version < 1:
		err = errors.New("it has no version")
	}
	if err != nil {
		message := fmt.Sprintf("%s is damaged (%v): remove the session with \"hutch session rm %s\"", f.Path(recordName), err, f.ID)
		return Record{}, &job.Error{Status: job.SandboxError, Reason: "session_damaged", Message: message}
	}
	r.Job, r.UsedAt = wire.Restore(r.Job), time.Now()
	if info, err := os.Stat(f.Path(recordName)); err == nil {
		r.UsedAt = info.ModTime()
	}
	return r, nil
}

// Save replaces the Record so that a crash of the host leaves the old one or the new. Only the owner may call it.
func (f Folder) Save(r Record) error {
	r.Version, r.Job, r.Secrets = formatVersion, wire.Protect(r.Job), slices.Clone(r.Secrets)
	for i := range r.Secrets {
		r.Secrets[i].Value = ""
	}
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return durable.Write(f.Path(recordName), 0o600, func(file *os.File) error {
		_, err := file.Write(append(data, '\n'))
		return err
	})
}
