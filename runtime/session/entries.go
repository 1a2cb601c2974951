package session

import (
	"context"
	"slices"
	"strings"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// Stat describes a file, a folder or a link itself. A relative path is under the session's working directory.
func (s *Session) Stat(ctx context.Context, path string) (job.Entry, error) {
	info, err := s.Inspect(ctx, path)
	return info.Entry, err
}

// ReadDir describes what is in a folder, down to a depth from 1.
func (s *Session) ReadDir(ctx context.Context, path string, depth int) ([]job.Entry, error) {
	if depth < 1 {
		return nil, job.Invalid("bad_field", "the depth must be 1 or more")
	}
	infos, err := s.InspectDir(ctx, path, depth)
	entries := make([]job.Entry, len(infos))
	for i, info := range infos {
		entries[i] = info.Entry
	}
	return entries, err
}

// MkdirAll makes a folder and its parents. Like [Session.Put], it and the next two count among [Session.Changes].
func (s *Session) MkdirAll(ctx context.Context, path string) error {
	if err := checkNamed(path); err != nil {
		return err
	}
	return s.Put(ctx, job.Input{Path: strings.TrimSuffix(path, "/") + "/"})
}

// RemoveAll removes a file, a link, or a folder with all that is in it.
func (s *Session) RemoveAll(ctx context.Context, path string) error {
	err := checkNamed(path)
	if err == nil {
		_, err = s.call(ctx, wire.Request{Op: wire.Delete, Path: path}, Streams{})
	}
	return err
}

// Rename moves a file, link or folder, in place of any file or empty folder that is there.
func (s *Session) Rename(ctx context.Context, from, to string) error {
	err := checkNamed(from, to)
	if err == nil {
		_, err = s.call(ctx, wire.Request{Op: wire.Rename, Path: from, Target: to}, Streams{})
	}
	return err
}

// checkNamed keeps an unset variable from standing for the working directory.
func checkNamed(paths ...string) error {
	if slices.Contains(paths, "") {
		return job.Invalid("bad_field", "the path is empty: name a file or folder")
	}
	return nil
}
