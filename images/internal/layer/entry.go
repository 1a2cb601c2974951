// Package layer converts between the two forms of an image layer: a tar stream with OCI whiteouts, and a folder that
// overlayfs can stack. Either may be hostile.
//
// It does not use moby/go-archive or umoci. Neither bounds a layer's size or entries, and go-archive would apply a
// tar's device nodes and overlay attributes.
package layer

import (
	"archive/tar"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/upperdir"
)

// Beside tar's own types, an entry may be one of these. Neither has attributes or content.
const (
	// typeWhiteout deletes the entry's path from the layers below.
	typeWhiteout = 0xf0 + iota
	// typeOpaque hides what the layers below hold in the entry's folder.
	typeOpaque
)

const (
	xattrRecord = "SCHILY.xattr."
	nobody      = 65534
	// longestPath is PATH_MAX without the closing NUL.
	longestPath = 4095
)

// A Source calls visit for each entry of a layer, in order. Only a regular file's content may be read.
type Source func(visit Visitor) error

// A Visitor receives the entries of a Source.
type Visitor func(entry *tar.Header, content io.Reader) error

// cleanPath returns a path relative to the root, which itself is ".".
func cleanPath(name string) (string, error) {
	if len(name) > longestPath {
		return "", fmt.Errorf("the path %.60q... is longer than %d bytes", name, longestPath)
	}
	var parts []string
	for part := range strings.SplitSeq(name, "/") {
		switch {
		case part == "" || part == ".":
		case part != "..":
			parts = append(parts, part)
		case len(parts) == 0:
			return "", fmt.Errorf("the path %q points outside the image's root", name)
		default:
			parts = parts[:len(parts)-1]
		}
	}
	if len(parts) == 0 {
		return ".", nil
	}
	return strings.Clone(strings.Join(parts, "/")), nil // A single part would keep its whole header in memory.
}

func isOverlayXattr(name string) bool {
	return strings.HasPrefix(name, "trusted.overlay.") || strings.HasPrefix(name, "user.overlay.")
}

// isKeptXattr leaves out file capabilities too: a job could not even start a program that asks for one that it lacks.
func isKeptXattr(name string) bool { return strings.HasPrefix(name, "user.") && !isOverlayXattr(name) }

func opaqueXattr() string { return host.OverlayXattrPrefix() + "opaque" }

func isOpaque(dir int) bool {
	opaque, _ := upperdir.IsOpaque(dir) // A folder that cannot be read fails when it is listed.
	return opaque
}

// isRenamed is never true for an ordinary user, whose overlays follow no redirect.
func isRenamed(dir int) bool {
	size, err := unix.Fgetxattr(dir, "trusted.overlay.redirect", nil)
	return err == nil && size > 0
}

func kind(stat *unix.Stat_t) uint32 { return stat.Mode & unix.S_IFMT }

func openDir(parent int, name string) (int, error) {
	return unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

func readLink(dir int, name string) (string, error) {
	target := make([]byte, longestPath+1)
	n, err := unix.Readlinkat(dir, name, target)
	return string(target[:max(n, 0)]), err
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: fmt.Sprintf("%.200q", name), Err: err}
}
