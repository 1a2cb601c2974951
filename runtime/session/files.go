package session

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// Put writes files and folders into the session, also while a step runs. They count among its [Session.Changes].
func (s *Session) Put(ctx context.Context, files ...job.Input) error {
	_, err := s.Write(ctx, false, files...)
	return err
}

// Write is [Session.Put] with its warnings. With asInput the files are no changes: they are what later ones are
// compared with.
func (s *Session) Write(ctx context.Context, asInput bool, files ...job.Input) (warnings []string, err error) {
	request := wire.Request{Op: wire.Put, Job: job.Job{Files: files}}
	if err := request.Job.Validate(); err != nil {
		return nil, err
	}
	if asInput {
		request.Target = wire.AsInput
	}
	reply, err := s.call(ctx, request, Streams{})
	return reply.Warnings, err
}

// Get copies a file or folder to the host as cp -r does. A relative path is under the session's working directory.
// The warnings name what was left out: special files, and links that may lead out of the copy.
func (s *Session) Get(ctx context.Context, path, hostPath string) (warnings []string, err error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Get, Path: path, Target: shareable(cmp.Or(hostPath, "."))}, Streams{})
	return reply.Warnings, err
}

// Read writes the content of one of the session's files to w.
func (s *Session) Read(ctx context.Context, path string, w io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	content := &cancellingWriter{Writer: w, cancel: cancel}
	_, err := s.call(ctx, wire.Request{Op: wire.Read, Path: path}, Streams{Stdout: content})
	return cmp.Or(content.err, err)
}

// ReadFile returns the first limit bytes of one of the session's files, and the size of the whole.
func (s *Session) ReadFile(ctx context.Context, path string, limit int64) (start []byte, size int64, err error) {
	var content bytes.Buffer
	reply, err := s.call(ctx, wire.Request{Op: wire.Read, Path: path, Limit: &limit}, Streams{Stdout: &content})
	return content.Bytes(), reply.Size, err
}

// cancellingWriter makes a failed write end the request.
type cancellingWriter struct {
	io.Writer
	cancel context.CancelFunc
	err    error
}

func (w *cancellingWriter) Write(data []byte) (n int, err error) {
	if n, w.err = w.Writer.Write(data); w.err != nil {
		w.cancel()
	}
	return n, w.err
}
