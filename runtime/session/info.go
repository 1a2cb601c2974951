package session

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// Info describes a session.
type Info struct {
	ID string `json:"id"`
	// State is "running", "paused", "stopped" while it has no supervisor, or, in a list, "unreadable" with a Problem.
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
	// PID is the supervisor's.
	PID       int       `json:"pid,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	// ExpiresAt is zero for never.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Idle, unless it is zero, is how far ahead each use moves ExpiresAt.
	Idle job.Duration `json:"idle,omitempty"`

	ForkedFrom string            `json:"forked_from,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`

	Image       string `json:"image,omitempty"`
	ImageDigest string `json:"image_digest,omitempty"`
	Language    string `json:"language,omitempty"`
	Workdir     string `json:"workdir,omitempty"`
	User        string `json:"user,omitempty"`
	Sudo        bool   `json:"sudo,omitempty"`
	Workspace   string `json:"workspace,omitempty"`
	// EnvNames has no values, which may be secrets.
	EnvNames   []string    `json:"env_names,omitempty"`
	Mounts     []job.Mount `json:"mounts,omitempty"`
	AllowHosts []string    `json:"allow_hosts,omitempty"`
	// Secrets have no values.
	Secrets []job.Secret `json:"secrets,omitempty"`
	Seccomp string       `json:"seccomp,omitempty"`
	Limits  job.Limits   `json:"limits,omitzero"`
}

// Info describes the session as it is now. It neither waits for a step nor starts a supervisor.
func (s *Session) Info() (Info, error) {
	record, err := s.record()
	if err != nil {
		return Info{}, err
	}
	return newInfo(s.folder, record), nil
}

// SetLabels stores notes with the session, for [Info]. The others stay, and an empty value removes one. The sandbox
// does not see them.
func (s *Session) SetLabels(ctx context.Context, labels map[string]string) error {
	_, err := s.call(ctx, wire.Request{Op: wire.Label, Labels: labels}, Streams{})
	return err
}

// Usage is what a session's processes and files take.
type Usage = wire.Usage

// Usage measures it now. It does not wait for a step.
func (s *Session) Usage(ctx context.Context) (Usage, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Measure}, Streams{})
	return reply.Usage, err
}

func (s *Session) record() (store.Record, error) {
	record, err := s.folder.Load()
	if err == nil && record.Expired() {
		return record, errors.Join(s.folder.Expired(), sweep(s.folder))
	}
	return record, err
}

// List describes every session, the oldest first. With an error it still returns those that it could read.
func List(options sandbox.Options) ([]Info, error) {
	home, err := host.Home(options.Home)
	if err != nil {
		return nil, err
	}
	sweepErr := Sweep(options)
	folders, err := store.All(home)
	if err != nil {
		return nil, err
	}
	infos := []Info{}
	for _, folder := range folders {
		record, err := folder.Load()
		switch {
		case err == nil && !record.Expired():
			infos = append(infos, newInfo(folder, record))
		case err != nil && folder.HasRecord() && reason(err) != "session_unknown":
			infos = append(infos, Info{ID: folder.ID, State: "unreadable", Problem: err.Error()})
		}
	}
	slices.SortStableFunc(infos, func(a, b Info) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return infos, sweepErr
}

func newInfo(folder store.Folder, record store.Record) Info {
	j := record.Job
	info := Info{
		Secrets: record.Secrets, Labels: record.Labels,
		ID: folder.ID, State: "stopped", CreatedAt: record.CreatedAt, ExpiresAt: record.End(), Idle: record.Idle, ForkedFrom: record.ForkedFrom,
		Image: j.Image, ImageDigest: record.ImageDigest, Language: j.Language, Workdir: j.Workdir, User: j.User, Sudo: j.Sudo, Workspace: j.Collect.Workspace,
		EnvNames: slices.Sorted(maps.Keys(j.Env)), Mounts: j.Mounts, AllowHosts: j.AllowHosts, Seccomp: j.Seccomp, Limits: j.Limits,
	}
	if folder.Owned() {
		info.State, info.PID = "running", record.PID
	}
	if record.Paused {
		info.State = "paused"
	}
	return info
}
