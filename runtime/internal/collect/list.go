package collect

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/rootfs/changes"
	"github.com/hutch/hutch/runtime/job"
)

// Past usualPathBytes each, the paths and link targets of one Result share longPathBytes. Without that, a deep tree
// would make a Result of gigabytes out of empty files.
const (
	usualPathBytes = 512
	longPathBytes  = 4 << 20
)

const unexaminedReason = "it lies too deep or has too many entries, so what is in it may have changed"

// lister picks the changes that the Result lists.
type lister struct {
	*collection
	pathRoom   int
	unexamined tally
	// textByInode spares reading a large file once for each of its names.
	textByInode map[uint64]bool
}

func (c *collection) list(ctx context.Context) error {
	l := lister{collection: c, pathRoom: longPathBytes, textByInode: map[uint64]bool{}}
	err := c.overlay.Diff(ctx, c.listFrom, c.after, c.view.listed, func(change changes.Change) error { return l.add(ctx, change) })
	c.warn(&l.unexamined, "not examined")
	if omitted := c.result.Omitted; omitted > 0 {
		remedy := fmt.Sprintf("raise collect.max_files (%d)", c.Collect.MaxFiles)
		if len(c.items) < c.Collect.MaxFiles {
			remedy = "their paths are too long"
		}
		c.result.Warnings = append(c.result.Warnings, fmt.Sprintf("%d more changes are not listed: %s", omitted, remedy))
	}
	return err
}

func (l *lister) add(ctx context.Context, change changes.Change) error {
	if change.Unexamined {
		l.unexamined.add(string(change.Path[:min(len(change.Path), usualPathBytes)]), unexaminedReason)
	}
	length := len(change.Path)
	if change.After != nil {
		length += len(change.After.Target)
	}
	if length-usualPathBytes > l.pathRoom {
		l.result.Omitted++
		return nil
	}
	l.pathRoom -= max(0, length-usualPathBytes)
	if wanted, err := l.wants(ctx, change); err != nil || !wanted {
		return err
	}
	if len(l.items) >= l.Collect.MaxFiles {
		l.result.Omitted++
		return nil
	}
	l.items = append(l.items, l.newItem(change))
	return nil
}

// wants applies text_only, which leaves out the binary files that are there now. Deletions and links stay.
func (l *lister) wants(ctx context.Context, change changes.Change) (text bool, err error) {
	if !l.Collect.TextOnly || !change.After.IsFile() || change.After.Size == 0 {
		return true, nil
	}
	err = l.withFile(string(change.Path), change.After, func(file *os.File) (err error) {
		var stat unix.Stat_t
		if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
			return err
		}
		shared := stat.Nlink > 1 && stat.Size > dirfd.BlockSize && !change.After.InImage
		var known bool
		if text, known = l.textByInode[stat.Ino]; known && shared {
			return nil
		}
		if text, err = l.isText(ctx, file, change.After.Size); shared {
			l.textByInode[stat.Ino] = text
		}
		return err
	})
	return text, err
}

func (l *lister) newItem(change changes.Change) *item {
	it := &item{path: string(change.Path), after: change.After}
	it.Path, it.PathBase64 = printable(it.path)
	it.RelativePath, _ = printable(l.view.listed.Relative(it.path))
	it.Name, it.Change = path.Base(it.Path), "modified"
	version := change.After
	switch {
	case change.Unexamined:
		it.Type, it.Skipped = "dir", "not examined: "+unexaminedReason
		return it
	case change.Before == nil:
		it.Change = "added"
	case change.After == nil:
		it.Change, version = "deleted", change.Before
	}
	describe(&it.File, version)
	return it
}

func describe(file *job.File, version *changes.Version) {
	file.Mode, file.Size = fmt.Sprintf("%04o", version.Mode&0o7777), version.Size
	switch {
	case version.IsFile():
		file.Type = "file"
	case version.IsDir():
		file.Type = "dir"
	case version.IsLink():
		file.Type = "symlink"
		file.Target, file.TargetBase64 = printable(version.Target)
	default:
		file.Type = "other"
	}
}

// printable returns a name as JSON can hold it, and its bytes if that lost any.
func printable(name string) (valid string, exact []byte) {
	if utf8.ValidString(name) {
		return name, nil
	}
	return strings.ToValidUTF8(name, string(utf8.RuneError)), []byte(name)
}
