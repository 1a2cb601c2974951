package supervisor

import (
	"context"
	"io"
	"os"
	"path"
	"strings"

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
	name, err := s.locate(request.Path)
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
	name, err := s.locate(request.Path)
	if err != nil {
		return wire.Reply{}, err
	}
	var file *os.File
	reply, err := s.withSandbox(func(c *client, box *sandbox, request wire.Request) (reply wire.Reply, err error) {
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
	_, err = io.Copy(outputStream{c, wire.KindStdout}, io.NewSectionReader(file, 0, wanted))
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

// locate returns the absolute path of a name, which must be among the session's files.
func (s *supervisor) locate(name string) (string, error) {
	j := s.life.current().Job
	if !path.IsAbs(name) {
		name = j.Workdir + "/" + name
	}
	below := func(folder string) bool { return strings.HasPrefix(path.Clean(name)+"/", path.Clean(folder)+"/") }
	for _, mount := range j.Mounts {
		if below(mount.Path) {
			return "", job.Invalid("bad_field", "%q is on a mount, not among the session's files: find it in %s", name, mount.Source)
		}
	}
	if below("/dev") || below("/proc") || below("/sys") {
		return "", job.Invalid("bad_field", "%q is not among the session's files: copy it to /tmp in a step first", name)
	}
	return name, nil
}
