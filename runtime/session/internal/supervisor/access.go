package supervisor

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/checkpoint"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/fileops"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// inspect freezes the sandbox for a listing only. One entry is whole without that.
func (s *supervisor) inspect(c *client, box *sandbox, request wire.Request) (reply wire.Reply, err error) {
	locate := s.locateTarget
	if request.Number == 0 {
		locate = s.locate
	}
	name, err := locate(box, request.Path)
	if err != nil {
		return reply, err
	}
	root, entries := s.rootOf(box.Root().Dir), make([]job.Entry, 1)
	if request.Number == 0 {
		entries[0], err = root.Stat(path.Clean(name))
	} else {
		err = box.Frozen(func(checkpoint.Source) (err error) {
			entries, err = root.List(c.ctx, path.Clean(name), request.Number)
			return err
		})
	}
	if err == nil {
		reply.Files, err = root.Detail(entries)
	}
	return reply, err
}

func (s *supervisor) home(_ *client, box *sandbox, request wire.Request) (reply wire.Reply, err error) {
	_, reply.Name, err = box.WriterAs(request.Job.User, s.options(request))
	return reply, err
}

func (s *supervisor) mkdir(c *client, box *sandbox, request wire.Request) (wire.Reply, error) {
	name, err := s.locateTarget(box, request.Path)
	writer, _, userErr := box.WriterAs(request.Job.User, s.options(request))
	if err = cmp.Or(err, userErr); err == nil {
		err = box.Edit(c.ctx, []string{path.Clean(name)}, func(*os.File) error { return writer.MkdirAll(name) })
	}
	return wire.Reply{}, err
}

// upload lets the sandbox run while the content comes, and is no user of it meanwhile, so that a slow client holds up nothing.
func (s *supervisor) upload(c *client, request wire.Request) (wire.Reply, error) {
	var file *os.File
	var opened *sandbox
	_, err := s.withSandbox(func(c *client, box *sandbox, request wire.Request) (wire.Reply, error) {
		name, err := s.locateTarget(box, request.Path)
		writer, _, userErr := box.WriterAs(request.Job.User, s.options(request))
		if opened, err = box, cmp.Or(err, userErr); err != nil {
			return wire.Reply{}, err
		}
		return wire.Reply{}, box.Edit(c.ctx, []string{path.Clean(name)}, func(*os.File) (err error) {
			if err := box.CheckInputsFit(); err != nil {
				return err
			}
			if file, err = writer.Create(name); err != nil {
				return err
			}
			return fileops.SetAttributes(int(file.Fd()), request.Attributes)
		})
	})(c, request)
	if file != nil {
		defer file.Close()
	}
	if err == nil {
		err = fill(file, &inputStream{client: c}, s.life.current().Job.Limits.Disk)
	}
	if err != nil {
		return wire.Reply{}, err
	}
	return s.withSandbox(func(_ *client, box *sandbox, _ wire.Request) (wire.Reply, error) {
		if box != opened {
			return wire.Reply{}, job.Invalid("conflict", "the session was rolled back or restarted while %.200q was written: write it again", file.Name())
		}
		return wire.Reply{}, cmp.Or(box.Sync(), box.CheckInputsFit())
	})(c, request)
}

// fill counts for itself too, since an ordinary user's disk has no quota.
func fill(file *os.File, content io.Reader, disk job.Size) error {
	size, err := io.Copy(file, io.LimitReader(content, int64(disk)))
	if size == int64(disk) || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		_ = file.Truncate(0) // What is there is of no use, and would leave no room for anything else.
		return job.Invalid("disk", "%.200q does not fit the sandbox's disk of %v, and is now empty: raise limits.disk (--disk)", file.Name(), disk)
	}
	return err
}
