package session

import (
	"cmp"
	"context"
	"io"

	"github.com/hutch/hutch/runtime/internal/stdin"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// FileInfo is a [job.Entry] with the names of its Owner and Group, the TargetType of a link, and the extended
// Attributes that start with "user.".
type FileInfo = wire.FileInfo

// Attributes has Values that take the place of a file's extended attributes that start with "user." and its Prefix.
type Attributes = wire.Attributes

// Inspect is [Session.Stat] with more detail.
func (s *Session) Inspect(ctx context.Context, path string) (FileInfo, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Inspect, Path: path}, Streams{})
	if err != nil {
		return FileInfo{}, err
	}
	return reply.Files[0], nil
}

// InspectDir is [Session.ReadDir] with more detail.
func (s *Session) InspectDir(ctx context.Context, path string, depth int) ([]FileInfo, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Inspect, Path: path, Number: max(depth, 1)}, Streams{})
	return reply.Files, err
}

// Home returns the home of an account, if a step could run as that.
func (s *Session) Home(ctx context.Context, user string) (string, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Home, Job: job.Job{User: user}}, Streams{})
	return reply.Name, err
}

// MkdirAllAs is [Session.MkdirAll] with an owner for what it makes.
func (s *Session) MkdirAllAs(ctx context.Context, user, path string) error {
	err := checkNamed(path)
	if err == nil {
		_, err = s.call(ctx, wire.Request{Op: wire.Mkdir, Path: path, Job: job.Job{User: user}}, Streams{})
	}
	return err
}

// UploadOptions say how to write a file. With the zero value, it belongs to the session's user.
type UploadOptions struct {
	User       string
	Attributes Attributes
}

// Upload writes a file of any size as it is read, while the session's processes run, and makes its parents. It writes
// in place, as a program inside would, so an error leaves part of the content. A Read may be under way when it fails.
func (s *Session) Upload(ctx context.Context, path string, content io.Reader, options UploadOptions) error {
	if err := checkNamed(path); err != nil {
		return err
	}
	ctx, content, release := stdin.Guard(ctx, content)
	defer release()
	request := wire.Request{Op: wire.Upload, Path: path, Job: job.Job{User: options.User}, Attributes: options.Attributes}
	_, err := s.call(ctx, request, Streams{Stdin: content})
	return cmp.Or(stdin.Failure(ctx), err)
}
