package layer

import (
	"archive/tar"
	"cmp"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// View reads what layers show together, or one folder of the host. No link leads out of it.
type View struct {
	root   *File
	idBase int
}

// File is a file, folder or link in a View.
type File struct {
	view *View
	// Path is relative to the root, which is ".", and has no link in it.
	Path string
	found
	parent *File
	// folder is nil for anything else.
	folder *folder
}

// OpenView takes the layers top first, with their owners shifted by idBase.
func OpenView(layers []string, idBase int) (*View, error) {
	roots, err := openRoots(layers)
	if err != nil {
		closeAll(roots)
		return nil, err
	}
	v := &View{idBase: idBase}
	v.root = &File{view: v, Path: ".", folder: &folder{path: ".", lowers: roots}}
	v.root.stat.Mode, v.root.parent = unix.S_IFDIR|0o755, v.root
	return v, nil
}

// Close ends the use of the View and its Files.
func (v *View) Close() { closeAll(v.root.folder.lowers) }

// Find follows links, and returns nil for a path that leads nowhere.
func (v *View) Find(name string) (at *File, err error) {
	at, links := v.root, 0
	for rest := name; rest != "" && at != nil; {
		var part string
		if part, rest, _ = strings.Cut(rest, "/"); part == ".." {
			at = at.parent
		} else if part != "" && part != "." {
			at, err = at.Child(part)
		}
		if at == nil || kind(&at.stat) != unix.S_IFLNK {
			continue
		}
		target, err := readLink(at.root, at.Path)
		if links++; err != nil || links > mostLinks {
			return nil, pathError("resolve", name, cmp.Or[error](err, unix.ELOOP))
		}
		if at, rest = at.parent, target+"/"+rest; path.IsAbs(target) {
			at = v.root
		}
	}
	return at, err
}

// Glob returns the paths that a pattern of [path.Match] matches, sorted.
func (v *View) Glob(pattern string) (matches []string, err error) {
	pattern = path.Clean("/" + pattern)
	if !strings.ContainsAny(pattern, "*?[") {
		if found, err := v.Find(pattern); found == nil {
			return nil, err
		}
		return []string{pattern}, nil
	}
	dirs, err := v.Glob(path.Dir(pattern))
	for _, name := range dirs {
		dir, findErr := v.Find(name)
		children, listErr := dir.Children()
		for _, child := range children {
			matched, matchErr := path.Match(path.Base(pattern), path.Base(child.Path))
			if err = cmp.Or(err, matchErr); matched {
				matches = append(matches, path.Join(name, path.Base(child.Path)))
			}
		}
		err = cmp.Or(err, findErr, listErr)
	}
	return matches, err
}

// IsDir is false for nil.
func (f *File) IsDir() bool { return f != nil && f.folder != nil }

// Child follows no link, and returns nil for a name that is not there.
func (f *File) Child(name string) (*File, error) {
	if !f.IsDir() {
		return nil, nil
	}
	shown, merged, err := f.folder.below(name)
	if shown == nil {
		return nil, err
	}
	child := &File{view: f.view, Path: f.folder.join(name), found: *shown, parent: f}
	if kind(&shown.stat) == unix.S_IFDIR {
		child.folder = &folder{path: child.Path, parent: f.folder, lowers: merged}
	}
	return child, nil
}

// Children are sorted. Only a folder has any.
func (f *File) Children() (children []*File, err error) {
	if !f.IsDir() {
		return nil, nil
	}
	names, err := f.folder.namesBelow()
	for _, name := range names {
		child, childErr := f.Child(name)
		if err = cmp.Or(err, childErr); child != nil {
			children = append(children, child)
		}
	}
	return children, err
}

// Visit passes the file on as an entry of that name. It leaves out what is no file, folder or link.
func (f *File) Visit(name string, visit Visitor) (err error) {
	entry := describe(name, &f.stat, f.view.idBase)
	switch kind(&f.stat) {
	case unix.S_IFDIR:
		entry.Typeflag = tar.TypeDir
	case unix.S_IFLNK:
		entry.Typeflag = tar.TypeSymlink
		if entry.Linkname, err = readLink(f.root, f.Path); err != nil {
			return pathError("readlink", f.Path, err)
		}
	case unix.S_IFREG:
		// A folder of the host may change meanwhile.
		fd, err := unix.Openat2(f.root, f.Path, &unix.OpenHow{
			Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
		})
		if err != nil {
			return pathError("open", f.Path, err)
		}
		file := os.NewFile(uintptr(fd), f.Path)
		defer file.Close()
		entry.Typeflag, entry.Size = tar.TypeReg, f.stat.Size
		return visit(entry, io.LimitReader(file, entry.Size))
	default:
		return nil
	}
	return visit(entry, nil)
}
