package supervisor

import (
	"os"
	"path"

	"github.com/hutch/hutch/runtime/internal/inroot"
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

func (s *supervisor) deleteEntry(c *client, box *sandbox, request wire.Request) (wire.Reply, error) {
	name, err := s.locate(box, request.Path)
	if name = path.Clean(name); err == nil {
		err = box.Edit(c.ctx, []string{name}, func(root *os.File) error { return s.rootOf(root).Remove(name) })
	}
	return wire.Reply{}, err
}

func (s *supervisor) renameEntry(c *client, box *sandbox, request wire.Request) (wire.Reply, error) {
	from, err := s.locate(box, request.Path)
	if err != nil {
		return wire.Reply{}, err
	}
	to, err := s.locate(box, request.Target)
	if from, to = path.Clean(from), path.Clean(to); err == nil {
		err = box.Edit(c.ctx, []string{from, to}, func(root *os.File) error { return s.rootOf(root).Rename(from, to) })
	}
	return wire.Reply{}, err
}
