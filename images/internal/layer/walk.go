package layer

import (
	"archive/tar"
	"context"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/upperdir"
	"github.com/hutch/hutch/internal/xattr"
)

// Folder reads a layer or an overlay's upper dir, whose owners are shifted by idBase. It goes by descriptors, follows
// no link and opens only regular files. The same files always give the same entries.
func Folder(ctx context.Context, root *os.File, idBase int) Source {
	return Upper(ctx, root, nil, idBase)
}

// Upper is Folder for an overlay in which folders of the image may have been renamed. A layer cannot say that, so it
// gets all that they hold, from the overlay itself.
func Upper(ctx context.Context, root, merged *os.File, idBase int) Source {
	return func(visit Visitor) error {
		w := walker{ctx: ctx, merged: merged, idBase: idBase, visit: visit, linked: map[[2]uint64]string{}}
		return w.entry(int(root.Fd()), ".", ".")
	}
}

type walker struct {
	ctx    context.Context
	merged *os.File
	idBase int
	visit  Visitor
	// linked holds the first path of each inode that has several.
	linked map[[2]uint64]string
}

func (w *walker) entry(parent int, base, name string) error {
	if err := context.Cause(w.ctx); err != nil {
		return err
	}
	if len(name) > longestPath {
		return pathError("read", name, unix.ENAMETOOLONG)
	}
	var stat unix.Stat_t
	if err := unix.Fstatat(parent, base, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return pathError("stat", name, err)
	}
	if upperdir.IsWhiteout(&stat) {
		return w.visit(&tar.Header{Typeflag: typeWhiteout, Name: name}, nil)
	}
	entry := describe(name, &stat, w.idBase)
	switch kind(&stat) {
	case unix.S_IFDIR:
		return w.folder(parent, base, entry)
	case unix.S_IFREG:
		return w.file(parent, base, entry, &stat)
	case unix.S_IFLNK:
		var err error
		entry.Typeflag = tar.TypeSymlink
		if entry.Linkname, err = readLink(parent, base); err != nil {
			return pathError("readlink", name, err)
		}
	case unix.S_IFIFO:
		entry.Typeflag = tar.TypeFifo
	default: // A socket or a device is no content, but still hides what was at its path.
		entry = &tar.Header{Typeflag: typeWhiteout, Name: name}
	}
	return w.visit(entry, nil)
}

func (w *walker) folder(parent int, base string, entry *tar.Header) error {
	name := entry.Name
	fd, err := openDir(parent, base)
	renamed := err == nil && w.merged != nil && isRenamed(fd)
	if renamed {
		unix.Close(fd)
		fd, err = unix.Openat2(int(w.merged.Fd()), name, &unix.OpenHow{
			Flags: unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
		})
	}
	if err != nil {
		return pathError("open", name, err)
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	entry.Typeflag = tar.TypeDir
	if entry.PAXRecords, err = readXattrs(fd); err != nil {
		return pathError("read the attributes of", name, err)
	}
	if err := w.visit(entry, nil); err != nil {
		return err
	}
	if name != "." && (renamed || isOpaque(fd)) {
		if err := w.visit(&tar.Header{Typeflag: typeOpaque, Name: name}, nil); err != nil {
			return err
		}
	}
	children, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	slices.Sort(children)
	for _, child := range children {
		if err := w.entry(fd, child, path.Join(name, child)); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) file(parent int, base string, entry *tar.Header, stat *unix.Stat_t) error {
	if stat.Nlink > 1 {
		inode := [2]uint64{stat.Dev, stat.Ino}
		if first, seen := w.linked[inode]; seen {
			entry.Typeflag, entry.Linkname = tar.TypeLink, first
			return w.visit(entry, nil)
		}
		w.linked[inode] = entry.Name
	}
	fd, err := unix.Openat(parent, base, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return pathError("open", entry.Name, err)
	}
	file := os.NewFile(uintptr(fd), entry.Name)
	defer file.Close()
	entry.Typeflag, entry.Size = tar.TypeReg, stat.Size
	if entry.PAXRecords, err = readXattrs(fd); err != nil {
		return pathError("read the attributes of", entry.Name, err)
	}
	return w.visit(entry, io.LimitReader(file, stat.Size))
}

// describe keeps times to the nanosecond, since the caches of Go and fontconfig compare them.
func describe(name string, stat *unix.Stat_t, idBase int) *tar.Header {
	inside := func(id uint32) int {
		if shifted := int(id) - idBase; shifted >= 0 && shifted < host.SandboxIDCount() {
			return shifted
		}
		return 0 // hutch itself made it.
	}
	return &tar.Header{
		Name: name, Mode: int64(stat.Mode & 0o7777), Uid: inside(stat.Uid), Gid: inside(stat.Gid),
		ModTime: time.Unix(stat.Mtim.Unix()), Format: tar.FormatPAX,
	}
}

func readXattrs(fd int) (map[string]string, error) {
	names, err := xattr.Names(fd)
	if len(names) == 0 {
		return nil, err
	}
	records := map[string]string{}
	for _, name := range names {
		if !isKeptXattr(name) || strings.Contains(name, "=") { // Tar cannot store such a name.
			continue
		}
		value, err := xattr.Value(fd, name)
		if err != nil {
			return nil, err
		}
		records[xattrRecord+name] = string(value)
	}
	return records, nil
}
