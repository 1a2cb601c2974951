package layer

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

// Target says where a layer is unpacked.
type Target struct {
	// Dir is made by Unpack. Nobody else may be able to write in its parent.
	Dir string
	// Lowers are the unpacked layers below it, top first.
	Lowers []string
	Budget *Budget
	// Neutralised is told of each thing that is left out or changed: what, in words, and the path.
	Neutralised func(what, name string)
}

type unpacker struct {
	Target
	ctx    context.Context
	root   int
	top    *folder
	used   Usage
	buffer []byte
	// heldBytes counts the attributes of folders, which wait in memory until the layer's end.
	heldBytes int64
	// shift is added to owners, beyond the shift that every layer has.
	shift int
}

const mostHeldBytes = 64 << 20

// Unpack writes a layer as a folder for overlayfs. After an error the caller removes the folder.
func Unpack(ctx context.Context, source Source, target Target) (Usage, error) {
	if err := os.Mkdir(target.Dir, 0o700); err != nil {
		return Usage{}, err
	}
	roots, err := openRoots(append([]string{target.Dir}, target.Lowers...))
	defer closeAll(roots)
	if err != nil {
		return Usage{}, err
	}
	u := &unpacker{Target: target, ctx: ctx, root: roots[0], buffer: make([]byte, chunkSize)}
	// The root's own attributes are fixed: one that a job cannot enter would be of no use.
	u.top = &folder{path: ".", lowers: roots[1:], attributes: plainFolder(), onDisk: true}
	if err := source(u.add); err != nil {
		return Usage{}, err
	}
	return u.used, u.finish(u.top, false)
}

func openRoots(dirs []string) (roots []int, err error) {
	for _, dir := range dirs {
		root, err := openDir(unix.AT_FDCWD, dir)
		if err != nil {
			return roots, pathError("open", dir, err)
		}
		roots = append(roots, root)
	}
	return roots, nil
}

func closeAll(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}

func (u *unpacker) spend(cost Usage) error {
	u.used.Bytes += cost.Bytes
	u.used.Entries += cost.Entries
	return u.Budget.Spend(cost)
}

func (u *unpacker) add(entry *tar.Header, content io.Reader) error {
	if err := context.Cause(u.ctx); err != nil {
		return err
	}
	if err := u.spend(Usage{Bytes: max(entry.Size, 0) + xattrBytes(entry), Entries: 1}); err != nil {
		return err
	}
	if entry.Typeflag == typeOpaque {
		dir, err := u.resolve(entry.Name)
		if err == nil {
			dir.opaque = true
		}
		return err
	}
	if entry.Name == "." {
		if entry.Typeflag != tar.TypeDir {
			return errors.New("the layer's root is no folder")
		}
		return nil
	}
	parent, base := path.Split(entry.Name)
	dir, err := u.resolve(parent)
	if err != nil {
		return err
	}
	if entry.Typeflag == typeWhiteout {
		dir.delete(base)
		return nil
	}
	if err := u.makeDir(dir); err != nil {
		return err
	}
	return u.place(dir, base, entry, content)
}

func (u *unpacker) place(dir *folder, base string, entry *tar.Header, content io.Reader) error {
	name := dir.join(base)
	switch entry.Typeflag {
	case tar.TypeDir:
		return u.placeFolder(dir, base, entry)
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		return u.placeFile(dir, base, entry, content)
	case tar.TypeLink:
		return u.placeHardLink(dir, base, entry)
	case tar.TypeSymlink:
		if err := u.replace(dir, base, func() error { return unix.Symlinkat(entry.Linkname, u.root, name) }); err != nil {
			return err
		}
	case tar.TypeFifo:
		if err := u.replace(dir, base, func() error { return unix.Mknodat(u.root, name, unix.S_IFIFO|0o600, 0) }); err != nil {
			return err
		}
	case tar.TypeChar, tar.TypeBlock:
		u.Neutralised("left out device nodes", name)
		return nil
	default:
		return unknownType(entry)
	}
	return u.setAttributes(name, entry)
}

// replace runs create, which must fail if the name exists: in a tar, the last entry of a name counts.
func (u *unpacker) replace(dir *folder, base string, create func() error) error {
	delete(dir.children, base)
	err := create()
	if errors.Is(err, unix.EEXIST) {
		if err = os.RemoveAll(filepath.Join(u.Dir, dir.join(base))); err == nil {
			err = create()
		}
	}
	return pathError("make", dir.join(base), err)
}

func (u *unpacker) placeFolder(dir *folder, base string, entry *tar.Header) error {
	attributes := keptAttributes(entry)
	if u.heldBytes += xattrBytes(attributes); u.heldBytes > mostHeldBytes {
		return errors.New("the extended attributes of a layer's folders pass 64 MiB: build the image without them")
	}
	if child := dir.children[base]; child != nil {
		child.attributes = attributes
		return u.makeDir(child)
	}
	if err := u.replace(dir, base, func() error { return unix.Mkdirat(u.root, dir.join(base), 0o700) }); err != nil {
		return err
	}
	child, err := dir.add(base, attributes)
	if err == nil {
		child.onDisk = true
	}
	return err
}

// placeHardLink may link to a file of a layer below. The entry's own attributes are ignored, so that one never changes.
func (u *unpacker) placeHardLink(dir *folder, base string, entry *tar.Header) error {
	target, err := cleanPath(entry.Linkname)
	if err != nil {
		return fmt.Errorf("hard link %q: %w", entry.Name, err)
	}
	targetParent, targetBase := path.Split(target)
	targetDir, err := u.resolve(targetParent)
	if err != nil {
		return err
	}
	file, err := u.lookup(targetDir, targetBase)
	switch {
	case err != nil:
		return err
	case file == nil || kind(&file.stat) == unix.S_IFDIR:
		return fmt.Errorf("the hard link %q points to %q, which is no file of the image", entry.Name, entry.Linkname)
	case file.root == u.root && targetDir == dir && targetBase == base:
		return nil
	}
	return u.replace(dir, base, func() error {
		return unix.Linkat(file.root, targetDir.join(targetBase), u.root, dir.join(base), 0)
	})
}

func (u *unpacker) owner(name string, id int) int {
	if id < 0 || id >= host.SandboxIDCount() {
		u.Neutralised(fmt.Sprintf(`gave files of ids past %d to "nobody"`, host.SandboxIDCount()-1), name)
		id = nobody
	}
	return id + host.LayerIDBase() + u.shift
}
