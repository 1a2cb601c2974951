package layer

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"golang.org/x/sys/unix"
)

const chunkSize = 256 << 10

func (u *unpacker) placeFile(dir *folder, base string, entry *tar.Header, content io.Reader) error {
	name, fd := dir.join(base), 0
	err := u.replace(dir, base, func() (err error) {
		fd, err = unix.Openat(u.root, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	err = u.fill(fd, entry.Size, content)
	if closed := unix.Close(fd); err == nil {
		err = closed
	}
	if err != nil {
		return pathError("unpack", name, err)
	}
	return u.setAttributes(name, entry)
}

// fill leaves holes for long runs of zeros, so that a sparse file stays one.
func (u *unpacker) fill(fd int, size int64, content io.Reader) error {
	for offset := int64(0); offset < size; {
		chunk := u.buffer[:min(size-offset, chunkSize)]
		if _, err := io.ReadFull(content, chunk); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		// The last chunk is always written, which sets the size.
		if offset+chunkSize < size && chunk[0] == 0 && bytes.Equal(chunk[1:], chunk[:chunkSize-1]) {
			offset, chunk = offset+chunkSize, nil
		}
		for len(chunk) > 0 {
			n, err := unix.Pwrite(fd, chunk, offset)
			if err != nil {
				return err
			}
			offset, chunk = offset+int64(n), chunk[n:]
		}
		if err := context.Cause(u.ctx); err != nil {
			return err
		}
	}
	return nil
}

// setAttributes takes the path of something that this layer has just made. The mode follows the owner, because a
// change of owner clears setuid bits.
func (u *unpacker) setAttributes(name string, entry *tar.Header) error {
	if err := unix.Fchownat(u.root, name, u.owner(name, entry.Uid), u.owner(name, entry.Gid), unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return pathError("chown", name, err)
	}
	if entry.Typeflag != tar.TypeSymlink {
		if err := unix.Fchmodat(u.root, name, uint32(entry.Mode&0o7777), 0); err != nil {
			return pathError("chmod", name, err)
		}
	}
	for record, value := range entry.PAXRecords {
		switch xattr, isXattr := strings.CutPrefix(record, xattrRecord); {
		case !isXattr:
		case isOverlayXattr(xattr):
			u.Neutralised("left out overlay attributes", name)
		case isKeptXattr(xattr) && entry.Typeflag != tar.TypeSymlink && entry.Typeflag != tar.TypeFifo:
			if err := u.setXattr(name, xattr, value); errors.Is(err, unix.ENOTSUP) {
				u.Neutralised("left out attributes that the store's file system cannot hold", name)
			} else if err != nil {
				return err
			}
		}
	}
	modified := unix.Timespec{Sec: entry.ModTime.Unix(), Nsec: int64(entry.ModTime.Nanosecond())}
	return pathError("set the time of", name, unix.UtimesNanoAt(u.root, name, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW))
}

func (u *unpacker) setXattr(name, xattr, value string) error {
	fd, err := unix.Openat(u.root, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err == nil {
		err = unix.Fsetxattr(fd, xattr, []byte(value), 0)
		unix.Close(fd)
	}
	return pathError("set an attribute of", name, err)
}

// keptAttributes copies what a folder needs of its entry. The rest may be a megabyte that one name keeps in memory.
func keptAttributes(entry *tar.Header) *tar.Header {
	kept := &tar.Header{Mode: entry.Mode, Uid: entry.Uid, Gid: entry.Gid, ModTime: entry.ModTime}
	for record, value := range entry.PAXRecords {
		if strings.HasPrefix(record, xattrRecord) {
			if kept.PAXRecords == nil {
				kept.PAXRecords = map[string]string{}
			}
			kept.PAXRecords[strings.Clone(record)] = strings.Clone(value)
		}
	}
	return kept
}

func xattrBytes(entry *tar.Header) (size int64) {
	for record, value := range entry.PAXRecords {
		if strings.HasPrefix(record, xattrRecord) {
			size += int64(len(record) + len(value))
		}
	}
	return size
}
