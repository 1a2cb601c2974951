package supervisor

import (
	"context"
	"io"
	"os"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/internal/checkpoint"
	"github.com/hutch/hutch/runtime/internal/clamd"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/copyout"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

func (s *supervisor) put(c *client, box *sandbox, request wire.Request) (wire.Reply, error) {
	warnings, err := box.Put(c.ctx, request.Job.Files, request.Target != wire.AsInput, s.options(request))
	return wire.Reply{Warnings: warnings}, err
}

func (s *supervisor) get(c *client, box *sandbox, request wire.Request) (reply wire.Reply, err error) {
	name, err := s.locateTarget(box, request.Path)
	if err != nil {
		return reply, err
	}
	j := s.life.current().Job.WithDefaults()
	// Hard links let a small disk hold a great many copies of one file.
	budget := int64(max(j.Limits.Disk, j.Collect.MaxTotalSize))
	err = box.Salvage(func(files checkpoint.Source) (err error) {
		reply.Warnings, err = copyout.Copy(c.ctx, files.Merged, name, request.Target, budget, s.scanner(c, request))
		return err
	})
	_, warnings := s.untold.get(false)
	reply.Warnings = append(reply.Warnings, warnings...)
	return reply, err
}

// read is no user of the sandbox while it sends, so that a slow client holds up no rollback.
func (s *supervisor) read(c *client, request wire.Request) (wire.Reply, error) {
	var file *os.File
	reply, err := s.withSandbox(func(c *client, box *sandbox, request wire.Request) (reply wire.Reply, err error) {
		name, err := s.locateTarget(box, request.Path)
		if err != nil {
			return reply, err
		}
		_, reply.Warnings = s.untold.get(false)
		err = box.Frozen(func(files checkpoint.Source) (err error) {
			if file, reply.Size, err = copyout.Open(files.Merged, name); err != nil {
				return err
			}
			if s.options(request).Clamd != "" {
				if file, err = snapshot(c.ctx, file, reply.Size, s.folder.Path()); err != nil {
					return err
				}
			}
			return s.scanner(c, request)(file)
		})
		return reply, err
	})(c, request)
	if file != nil {
		defer file.Close()
	}
	if err != nil {
		return reply, err
	}
	wanted := reply.Size
	if request.Limit != nil {
		wanted = min(wanted, *request.Limit)
	}
	sent, err := io.Copy(outputStream{c, wire.KindStdout}, io.NewSectionReader(file, 0, wanted))
	if err == nil && sent < wanted {
		err = job.Invalid("conflict", "%.200q was cut short while it was read: read it again", request.Path)
	}
	return reply, err
}

// snapshot takes over a file and returns a copy, which no process in the session can change after its scan.
func snapshot(ctx context.Context, file *os.File, size int64, dir string) (*os.File, error) {
	defer file.Close()
	copied, err := dirfd.Scratch(dir)
	if err != nil {
		return nil, err
	}
	return copied, dirfd.Copy(ctx, copied, file, size)
}

// scanner returns a function that refuses a file unless it is clean, or no clamd was asked for.
func (s *supervisor) scanner(c *client, request wire.Request) func(*os.File) error {
	address := s.options(request).Clamd
	if address == "" {
		return func(*os.File) error { return nil }
	}
	client, unusable := clamd.New(address)
	return func(file *os.File) error {
		if unusable != nil {
			return unusable
		}
		info, err := file.Stat()
		if err != nil {
			return err
		}
		switch signature, err := client.Scan(c.ctx, io.NewSectionReader(file, 0, info.Size())); {
		case err != nil:
			return job.Invalid("not_scanned", "the file was not scanned, and so is not released: %v", err)
		case signature != "":
			return job.Invalid("infected", "the file is infected with %s, and is not released", signature)
		}
		return nil
	}
}
