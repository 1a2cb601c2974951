package layer

import (
	"archive/tar"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/upperdir"
)

// mostLinks is how many symbolic links the kernel follows in one path.
const mostLinks = 40

// folder is a folder of the image as unpacked so far. Its path holds no link, in this layer or below, so the kernel
// can be given it as it is.
type folder struct {
	path     string
	parent   *folder
	children map[string]*folder
	// lowers are the roots of the layers below whose folders of this path show through, top first.
	lowers []int
	// attributes are set last, since writing into a folder changes its time.
	attributes *tar.Header
	// onDisk is false for a folder of the layers below that this one has only looked into.
	onDisk bool
	opaque bool
	// deleted names what this layer removes from the layers below.
	deleted map[string]bool
}

func (f *folder) join(name string) string {
	if f.parent == nil {
		return name
	}
	return f.path + "/" + name
}

// found is a file in one layer.
type found struct {
	root int
	stat unix.Stat_t
}

// below returns the file that the layers below show under a name, or nil. For a folder it adds the layers that merge in it.
func (f *folder) below(name string) (top *found, merged []int, err error) {
	for i, root := range f.lowers {
		file := found{root: root}
		if err := unix.Fstatat(root, f.join(name), &file.stat, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return nil, nil, pathError("stat", f.join(name), err)
		}
		if top == nil && !upperdir.IsWhiteout(&file.stat) {
			top = &file
		}
		if kind(&file.stat) != unix.S_IFDIR {
			break
		}
		if merged = append(merged, root); i == len(f.lowers)-1 {
			break // It hides nothing, so it need not be readable.
		}
		dir, err := openDir(root, f.join(name))
		if err != nil {
			return nil, nil, pathError("open", f.join(name), err)
		}
		opaque := isOpaque(dir)
		unix.Close(dir)
		if opaque {
			break
		}
	}
	return top, merged, nil
}

// lookup returns the file that the image shows under a name so far, or nil.
func (u *unpacker) lookup(dir *folder, name string) (*found, error) {
	if dir.onDisk {
		file := found{root: u.root}
		if err := unix.Fstatat(u.root, dir.join(name), &file.stat, unix.AT_SYMLINK_NOFOLLOW); !errors.Is(err, unix.ENOENT) {
			return &file, pathError("stat", dir.join(name), err)
		}
	}
	if dir.deleted[name] {
		return nil, nil
	}
	top, _, err := dir.below(name)
	return top, err
}

// resolve finds the folder of a path. It follows links as a job would, so that none leads out of the image.
func (u *unpacker) resolve(name string) (*folder, error) {
	dir, links := u.top, 0
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		switch child := dir.children[part]; {
		case child != nil:
			dir = child
			continue
		case part == ".." && dir.parent != nil:
			dir = dir.parent
			continue
		case part == "" || part == "." || part == "..":
			continue
		}
		file, err := u.lookup(dir, part)
		if err != nil {
			return nil, err
		}
		if file == nil || kind(&file.stat) != unix.S_IFLNK {
			if dir, err = u.imply(dir, part, file); err != nil {
				return nil, err
			}
			continue
		}
		if links++; links > mostLinks {
			return nil, pathError("resolve", name, unix.ELOOP)
		}
		target, err := readLink(file.root, dir.join(part))
		if err != nil {
			return nil, pathError("readlink", dir.join(part), err)
		}
		if rest = target + "/" + rest; path.IsAbs(target) {
			dir = u.top
		}
	}
	return dir, nil
}

// imply adds a folder that the layer uses without listing it. It keeps the attributes that it has below.
func (u *unpacker) imply(parent *folder, name string, shown *found) (*folder, error) {
	attributes := plainFolder()
	switch {
	case shown != nil && shown.root == u.root:
		return nil, fmt.Errorf("the layer uses its file %q as a folder", parent.join(name))
	case shown != nil && kind(&shown.stat) == unix.S_IFDIR:
		attributes = describe(name, &shown.stat, host.LayerIDBase())
	}
	if err := u.spend(Usage{Entries: 1}); err != nil {
		return nil, err
	}
	return parent.add(name, attributes)
}

func plainFolder() *tar.Header { return &tar.Header{Mode: 0o755, ModTime: time.Unix(0, 0)} }

func (f *folder) add(name string, attributes *tar.Header) (*folder, error) {
	child := &folder{path: f.join(name), parent: f, attributes: attributes}
	if len(child.path) > longestPath {
		return nil, pathError("make", child.path, unix.ENAMETOOLONG)
	}
	var err error
	if _, child.lowers, err = f.below(name); err != nil {
		return nil, err
	}
	if f.children == nil {
		f.children = map[string]*folder{}
	}
	f.children[name] = child
	return child, nil
}

// makeDir makes a folder and its parents in this layer.
func (u *unpacker) makeDir(dir *folder) error {
	if dir.onDisk {
		return nil
	}
	if err := u.makeDir(dir.parent); err != nil {
		return err
	}
	dir.onDisk = true
	return pathError("mkdir", dir.path, unix.Mkdirat(u.root, dir.path, 0o700))
}
