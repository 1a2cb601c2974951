package layer

import (
	"archive/tar"
	"context"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

// Flatten writes one layer that shows what the target's Lowers show together. Its files are hard links to theirs.
func Flatten(ctx context.Context, target Target) (Usage, error) {
	roots, err := openRoots(target.Lowers)
	defer closeAll(roots)
	if err != nil {
		return Usage{}, err
	}
	var size int64
	used, err := Unpack(ctx, func(visit Visitor) error {
		return relink(&folder{path: ".", lowers: roots}, visit, &size)
	}, target)
	used.Bytes += size
	return used, err
}

// relink lists each file of a merged folder as a hard link to itself.
func relink(dir *folder, visit Visitor, size *int64) error {
	names, err := dir.namesBelow()
	if err != nil {
		return err
	}
	for _, name := range names {
		shown, merged, err := dir.below(name)
		switch {
		case err != nil || shown == nil:
		case kind(&shown.stat) != unix.S_IFDIR:
			*size += shown.stat.Size
			err = visit(&tar.Header{Typeflag: tar.TypeLink, Name: dir.join(name), Linkname: dir.join(name)}, nil)
		default:
			entry := describe(dir.join(name), &shown.stat, host.LayerIDBase())
			entry.Typeflag = tar.TypeDir
			if err = visit(entry, nil); err == nil {
				err = relink(&folder{path: entry.Name, parent: dir, lowers: merged}, visit, size)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) namesBelow() ([]string, error) {
	all := map[string]bool{}
	for _, root := range f.lowers {
		fd, err := openDir(root, f.path)
		if err != nil {
			return nil, pathError("open", f.path, err)
		}
		dir := os.NewFile(uintptr(fd), f.path)
		names, err := dir.Readdirnames(0)
		dir.Close()
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			all[name] = true
		}
	}
	return slices.Sorted(maps.Keys(all)), nil
}
