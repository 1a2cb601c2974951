package layer

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Shift copies an unpacked layer to the new folder dir, and adds by to each owner and group. Unlike Unpack it keeps every
// deletion, whatever lies below, so the copy can stand for the layer in any image.
func Shift(ctx context.Context, source Source, dir string, by int) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := openDir(unix.AT_FDCWD, dir)
	if err != nil {
		return pathError("open", dir, err)
	}
	defer unix.Close(root)
	c := &copier{unpacker: unpacker{ctx: ctx, root: root, shift: by, buffer: make([]byte, chunkSize)}}
	c.Neutralised = func(_, _ string) {} // Unpack has left out all that there was to leave out.
	if err := source(c.add); err != nil {
		return err
	}
	for _, folder := range c.folders {
		if err := c.setAttributes(folder.Name, folder); err != nil {
			return err
		}
	}
	return nil
}

type copier struct {
	unpacker
	// folders get their attributes last, since each new entry changes a folder's time.
	folders []*tar.Header
}

func (c *copier) add(entry *tar.Header, content io.Reader) (err error) {
	switch name := entry.Name; entry.Typeflag {
	case typeOpaque:
		return c.setXattr(name, opaqueXattr(), "y")
	case typeWhiteout:
		return pathError("make", name, unix.Mknodat(c.root, name, unix.S_IFCHR, 0))
	case tar.TypeLink:
		return pathError("make", name, unix.Linkat(c.root, entry.Linkname, c.root, name, 0))
	case tar.TypeDir:
		if c.folders = append(c.folders, entry); name == "." {
			return nil
		}
		return pathError("make", name, unix.Mkdirat(c.root, name, 0o700))
	case tar.TypeSymlink:
		err = unix.Symlinkat(entry.Linkname, c.root, name)
	case tar.TypeFifo:
		err = unix.Mknodat(c.root, name, unix.S_IFIFO|0o600, 0)
	default:
		var fd int
		if fd, err = unix.Openat(c.root, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600); err == nil {
			err = errors.Join(c.fill(fd, entry.Size, content), unix.Close(fd))
		}
	}
	if err != nil {
		return pathError("make", entry.Name, err)
	}
	return c.setAttributes(entry.Name, entry)
}
