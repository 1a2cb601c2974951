// Package changes says exactly what changed in an overlay, from its upper dir.
//
// [Overlay.Scan] records the upper as a [Snapshot], and [Overlay.Diff] compares two of them, each as it lies over the
// image. The cost follows the size of the upper and of what was deleted, never that of the image. The upper is hostile:
// no link in it is followed and only regular files are opened. Nothing may write to it during a call.
package changes

import (
	"crypto/sha256"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
)

// Overlay is the folders of an overlay that is mounted with metacopy=off.
type Overlay struct {
	Upper *os.File
	// Lowers are the image's layers, top first.
	Lowers []*os.File
	// NewLowers is how many of the top Lowers were not there for the earlier snapshot of a Diff.
	NewLowers int
	// SpillDir holds large snapshots, in files without a name.
	SpillDir string
	// MaxPathBytes is the length of the longest path of a folder that is examined.
	MaxPathBytes int
	// MaxNameBytes bounds the memory for the names in the folders along one path.
	MaxNameBytes int
}

// Digest is equal for two files of one size exactly if their content is. It is not the content's plain SHA-256.
type Digest [sha256.Size]byte

// Version is what a path held at one time.
type Version struct {
	// Mode has the type and permission bits, as in stat(2).
	Mode uint32
	// Size is a regular file's, and Target a link's.
	Size   int64
	Target string
	// Digest is set for each regular file of a snapshot that is not final.
	Digest Digest
	// InImage is true for the image's own version, which [Overlay.Open] can read at any time.
	InImage bool

	// layer and source say where in the image it is, which differs from its path once a folder was renamed.
	layer    int
	source   string
	digested bool
}

// IsFile reports whether v is a regular file. A nil Version is nothing at all.
func (v *Version) IsFile() bool { return v != nil && v.Mode&unix.S_IFMT == unix.S_IFREG }

// IsDir reports whether v is a folder.
func (v *Version) IsDir() bool { return v != nil && v.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsLink reports whether v is a symbolic link.
func (v *Version) IsLink() bool { return v != nil && v.Mode&unix.S_IFMT == unix.S_IFLNK }

// Change is a path whose type, permissions or content differ. A folder counts only while it is empty.
type Change struct {
	// Path is absolute. Its bytes are reused for the next change.
	Path []byte
	// Before is nil for an addition, and After for a deletion.
	Before, After *Version
	// Unexamined marks, in place of the versions, a folder past MaxPathBytes or MaxNameBytes.
	Unexamined bool
}

// Open opens a regular file for reading: the image's version, or else what the upper holds at path now.
func (o *Overlay) Open(path string, version *Version) (*os.File, error) {
	root := o.Upper
	if version.InImage {
		root, path = o.Lowers[version.layer], version.source
	}
	file, err := dirfd.OpenFile(int(root.Fd()), path)
	if err != nil {
		return nil, fmt.Errorf("open %.200q: %w", path, err)
	}
	return file, nil
}

// versionOf describes the entry name of dir, given its stat.
func versionOf(dir int, name string, stat *unix.Stat_t) (version Version, err error) {
	version.Mode = stat.Mode
	switch {
	case version.IsFile():
		version.Size = stat.Size
	case version.IsLink():
		version.Target, err = dirfd.Readlink(dir, name)
	}
	return version, err
}
