package copyout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/internal/hostfiles"
	"github.com/hutch/hutch/runtime/job"
)

const (
	deepest      = 256
	mostWarnings = 20
	// namesBudget bounds the memory for the names of all the folders that are open at once.
	namesBudget = 256 << 20
)

type copier struct {
	ctx             context.Context
	check           func(*os.File) error
	budget, written int64
	names           int
	skipped         int
	warnings        []string
}

// Copy copies a file or folder below root to the host as cp -r does: into target if that is a folder, and else as target.
// A source that ends in "/." stands for the folder's content. Copy stops before it has written more than budget bytes,
// and skips a file for which check returns an error.
func Copy(ctx context.Context, root *os.File, source, target string, budget int64, check func(*os.File) error) (warnings []string, err error) {
	e, err := find(root, source)
	if err != nil {
		return nil, err
	}
	defer e.close()
	if !e.is(unix.S_IFREG) && !e.is(unix.S_IFDIR) {
		return nil, job.Invalid("not_a_file", "%q is neither a file nor a folder, so it cannot be copied", source)
	}
	folder, name := place(path.Base(source), target)
	if folder != target && hostfiles.IsStream(target) {
		return nil, job.Invalid("bad_usage", "%q is a device or a pipe, which a copy would replace: give - in its place, and redirect the output", target)
	}
	to, err := unix.Open(folder, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, job.Invalid("file_missing", "cannot write to %q: %v: make that folder first", folder, err)
	}
	defer unix.Close(to)
	c := copier{ctx: ctx, check: check, budget: budget}
	err = c.copy(e, to, name, -1)
	if c.skipped > mostWarnings {
		c.warnings = append(c.warnings, fmt.Sprintf("skipped %d more", c.skipped-mostWarnings))
	}
	return c.warnings, err
}

func place(sourceName, target string) (folder, name string) {
	if info, err := os.Stat(target); (err != nil || !info.IsDir()) && !strings.HasSuffix(target, "/") {
		return filepath.Dir(target), filepath.Base(target)
	}
	if sourceName == ".." || sourceName == "/" {
		sourceName = "."
	}
	return target, sourceName
}

// copy makes name in the folder to, which lies depth levels below the top of the copy.
func (c *copier) copy(e entry, to int, name string, depth int) error {
	switch {
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	case e.is(unix.S_IFREG):
		return c.file(e, to, name, depth)
	case e.is(unix.S_IFLNK):
		return c.link(e, to, name, depth)
	case !e.is(unix.S_IFDIR):
		c.skip(e, "it is a special file")
	case depth >= deepest:
		c.skip(e, fmt.Sprintf("it lies more than %d folders deep", deepest))
	default:
		return c.folder(e, to, name, depth+1)
	}
	return nil
}

func (c *copier) skip(e entry, why string) {
	if c.skipped++; c.skipped <= mostWarnings {
		c.warnings = append(c.warnings, fmt.Sprintf("skipped %.300q: %s", e.path, why))
	}
}

func (c *copier) charge(e entry) error {
	if c.written += max(e.stat.Blocks*512, dirfd.BlockSize); c.written > c.budget {
		return job.Invalid("too_large", "the copy passes %v at %.300q: get less at a time, or create the session with a larger --max-total-size", job.Size(c.budget), e.path)
	}
	return nil
}

func (c *copier) folder(e entry, parent int, name string, depth int) error {
	if err := c.charge(e); err != nil {
		return err
	}
	if err := unix.Mkdirat(parent, name, 0o755); err != nil && !errors.Is(err, unix.EEXIST) {
		return failedWrite(e, err)
	}
	to, err := unix.Openat(parent, name, dirfd.DirFlags, 0)
	if err != nil {
		return failedWrite(e, err)
	}
	defer unix.Close(to)
	listing, err := e.open()
	if err != nil {
		return err
	}
	names, cost, err := dirfd.Names(int(listing.Fd()), namesBudget-c.names)
	if err = errors.Join(err, listing.Close()); err != nil {
		return fmt.Errorf("list %.300q: %w", e.path, err)
	}
	c.names += cost
	defer func() { c.names -= cost }()
	for _, name := range names {
		child, err := e.child(name)
		if err != nil {
			return err
		}
		err = c.copy(child, to, name, depth)
		if child.close(); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) file(e entry, to int, name string, depth int) error {
	if err := c.charge(e); err != nil {
		return err
	}
	from, err := e.open()
	if err != nil {
		return err
	}
	defer from.Close()
	if err := c.check(from); err != nil && depth < 0 {
		return err
	} else if err != nil {
		c.skip(e, err.Error())
		return nil
	}
	return failedWrite(e, dirfd.PutFile(to, name, e.stat.Mode&0o755|0o600, func(file *os.File) error {
		return dirfd.Copy(c.ctx, file, from, e.stat.Size)
	}))
}

func (c *copier) link(e entry, to int, name string, depth int) error {
	target, err := dirfd.Readlink(e.fd, "")
	if err != nil {
		return err
	}
	if !hostfiles.StaysInside(target, depth) {
		c.skip(e, fmt.Sprintf("it is a link to %.200q, which may lie outside the copy", target))
		return nil
	}
	if err := c.charge(e); err != nil {
		return err
	}
	return failedWrite(e, dirfd.PutLink(to, name, target))
}

func failedWrite(e entry, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("copy %.300q to the host: %w", e.path, err)
}
