package supervisor

import (
	"os"
	"path"

	"github.com/hutch/hutch/runtime/internal/checkpoint"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/fileops"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

func (s *supervisor) rootOf(dir *os.File) fileops.Root {
	root := fileops.Root{Root: inroot.Root{Dir: dir}, Mounts: []string{"/dev", "/proc", "/sys"}}
	for _, mount := range s.life.current().Job.Mounts {
		root.Mounts = append(root.Mounts, mount.Path)
	}
	return root
}

// describe lists a folder to a depth or, with none, gives the entry itself.
func (s *supervisor) describe(c *client, box *sandbox, request wire.Request) (reply wire.Reply, err error) {
	name, err := s.locate(request.Path)
	if err != nil {
		return reply, err
	}
	err = box.Frozen(func(files checkpoint.Source) (err error) {
		if request.Op == wire.List {
			reply.Entries, err = s.rootOf(files.Merged).List(c.ctx, path.Clean(name), request.Number)
		} else {
			reply.Entries = make([]job.Entry, 1)
			reply.Entries[0], err = s.rootOf(files.Merged).Stat(path.Clean(name))
		}
		return err
	})
	return reply, err
}

func (s *supervisor) deleteEntry(c *client, box *sandbox, request wire.Request) (wire.Reply, error) {
	name, err := s.locate(request.Path)
	if name = path.Clean(name); err == nil {
		err = box.Edit(c.ctx, []string{name}, func(root *os.File) error { return s.rootOf(root).Remove(name) })
	}
	return wire.Reply{}, err
}

func (s *supervisor) renameEntry(c *client, box *sandbox, request wire.Request) (wire.Reply, error) {
	from, err := s.locate(request.Path)
	if err != nil {
		return wire.Reply{}, err
	}
	to, err := s.locate(request.Target)
	if from, to = path.Clean(from), path.Clean(to); err == nil {
		err = box.Edit(c.ctx, []string{from, to}, func(root *os.File) error { return s.rootOf(root).Rename(from, to) })
	}
	return wire.Reply{}, err
}
