package checkpoint

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/upperdir"
)

const (
	// maxDepth bounds the folders along a path, each of which is held open.
	maxDepth, maxPathBytes = 1000, 32 << 10
	// A hard link costs a sandbox next to nothing, so its disk does not bound the memory for names and paths. These do.
	maxNodeBytes, maxLinkBytes = 256 << 20, 32 << 20
	nodeCost                   = 96
	// manifestPrefix is followed by the layer that shows the same files. A manifest only spares work, so it has no version.
	manifestPrefix = "manifest."
	// opaque is no name and no path, as a redirect is.
	opaque = "."
)

// These are the errors of trees that no checkpoint can hold.
var (
	ErrTooDeep = fmt.Errorf("folders are nested more than %d deep, or have a path of more than %d KiB", maxDepth, maxPathBytes>>10)
	ErrTooMany = fmt.Errorf("files have more than about two million names, or hard links whose paths take more than %d MiB", maxLinkBytes>>20)
)

type kind uint8

const (
	folder kind = iota
	whiteout
	other
)

// A node is one name in an upper dir or a layer.
type node struct {
	Name string
	Kind kind
	// Below is "" for a folder that merges with those of its path in lower layers, and else opaque or its redirect.
	Below string
	Inode uint64
	// Changed is the ctime, or 0 if a write may yet leave that as it is.
	Changed int64
	// Children are sorted.
	Children []*node
}

func (n *node) child(name string) *node {
	if at, found := slices.BinarySearchFunc(n.Children, name, func(c *node, name string) int { return strings.Compare(c.Name, name) }); found {
		return n.Children[at]
	}
	return nil
}

type scanner struct {
	ctx     context.Context
	settled int64
	// names has the paths of each inode that has several, and order the inodes as they were met.
	names              map[uint64][]string
	order              []uint64
	nodeRoom, linkRoom int
}

// scan also returns the groups of paths that are hard links to one file.
func scan(ctx context.Context, dir *os.File) (root *node, links [][]string, err error) {
	s := scanner{ctx: ctx, settled: upperdir.SettledBefore(int(dir.Fd())), names: map[uint64][]string{}, nodeRoom: maxNodeBytes, linkRoom: maxLinkBytes}
	if root, err = s.entry(int(dir.Fd()), "", ".", 0); err != nil {
		return nil, nil, err
	}
	for _, inode := range s.order {
		if group := s.names[inode]; len(group) > 1 {
			links = append(links, group)
		}
	}
	return root, links, nil
}

func (s *scanner) entry(parent int, parentPath, name string, depth int) (*node, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return nil, pathError("stat", parentPath+"/"+name, err)
	}
	n := &node{Name: name, Kind: other, Inode: stat.Ino}
	if ctime := stat.Ctim.Nano(); upperdir.TickEnd(ctime) < s.settled {
		n.Changed = ctime
	}
	switch {
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		n.Kind = folder
		return n, s.folder(parent, join(parentPath, name), n, depth)
	case upperdir.IsWhiteout(&stat):
		n.Kind = whiteout
	case stat.Nlink > 1:
		if s.linkRoom -= len(parentPath) + len(name) + nodeCost/2; s.linkRoom < 0 {
			return nil, ErrTooMany
		}
		if s.names[stat.Ino] = append(s.names[stat.Ino], join(parentPath, name)); len(s.names[stat.Ino]) == 1 {
			s.order = append(s.order, stat.Ino)
		}
	}
	return n, nil
}

func (s *scanner) folder(parent int, path string, n *node, depth int) error {
	if depth > maxDepth || len(path) > maxPathBytes {
		return ErrTooDeep
	}
	dir, err := unix.Openat(parent, n.Name, dirfd.DirFlags, 0)
	if err != nil {
		return pathError("open", path, err)
	}
	defer unix.Close(dir)
	hides, err := upperdir.IsOpaque(dir)
	if n.Below = opaque; !hides && err == nil {
		n.Below, err = upperdir.RedirectOf(dir)
	}
	names, cost, listErr := dirfd.Names(dir, s.nodeRoom)
	if s.nodeRoom -= cost + len(names)*nodeCost; s.nodeRoom < 0 || errors.Is(listErr, dirfd.ErrTooManyNames) {
		return ErrTooMany
	}
	if err = errors.Join(err, listErr, s.ctx.Err()); err != nil {
		return pathError("read", path, err)
	}
	n.Children = make([]*node, len(names))
	for i, name := range names {
		if n.Children[i], err = s.entry(dir, path, name, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// join gives "" for the root.
func join(parent, name string) string {
	if name == "." {
		return parent
	}
	return parent + "/" + name
}

func pathError(operation, path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %.200q: %w", operation, path, err)
}

func saveManifest(dir, layer string, root *node) error {
	file, err := os.Create(filepath.Join(dir, manifestPrefix+layer))
	if err != nil {
		return err
	}
	return errors.Join(gob.NewEncoder(file).Encode(root), file.Close())
}

// loadManifest returns nil if there is none, or a crash has cut it short.
func loadManifest(dir, layer string) (root *node) {
	if load(filepath.Join(dir, manifestPrefix+layer), &root) != nil {
		return nil
	}
	return root
}

// DropManifests removes the records in a Request's Dir, but for that of the last layer.
func DropManifests(dir, last string) {
	entries, _ := os.ReadDir(dir) // What stays goes with the folder.
	for _, entry := range entries {
		if layer, is := strings.CutPrefix(entry.Name(), manifestPrefix); is && layer != last {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
