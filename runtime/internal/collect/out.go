package collect

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/internal/hostfiles"
	"github.com/hutch/hutch/runtime/job"
)

// maxHostPath is the longest path that the host's programs can use.
const maxHostPath = unix.PathMax - 1

// writeOut writes the released files to --out. It adds and replaces, and never deletes.
func (c *collection) writeOut(ctx context.Context) error {
	if c.Out == "" {
		return nil
	}
	if err := os.MkdirAll(c.Out, 0o777); err != nil {
		return outError(err.Error())
	}
	root, err := os.Open(c.Out)
	if err != nil {
		return outError(err.Error())
	}
	defer root.Close()
	var left, moved, failed tally
	taken := hostfiles.Names{}
	for _, it := range c.items {
		if it.Change == "deleted" {
			continue
		}
		wanted := c.view.listed.Relative(it.path)
		if why := whyNotOut(it, wanted); why != "" {
			left.add(it.Path, why)
			continue
		}
		name := taken.Claim(wanted, it.path, it.after.IsDir())
		if name != wanted {
			moved.add(it.Path, fmt.Sprintf("another collected file is %.200q, so it is %.200q", wanted, name))
		}
		if err := c.writeItem(ctx, int(root.Fd()), name, it); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			failed.add(name, err)
		}
	}
	c.warn(&left, "left out of --out")
	c.warn(&moved, "given a longer name in --out")
	if failed.count > 0 {
		return outError(failed.describe("not written in " + c.Out))
	}
	return nil
}

func outError(why string) error {
	return &job.Error{Status: job.SandboxError, Reason: "out", Message: "--out: " + why}
}

func whyNotOut(it *item, name string) string {
	switch {
	case it.after == nil || it.after.IsFile() && !it.released:
		return it.Skipped
	case len(name) > maxHostPath:
		return "its path is too long"
	case it.after.IsLink() && !hostfiles.StaysInside(it.after.Target, strings.Count(name, "/")):
		return "it is a link that could lead out of the folder"
	case it.Type == "other":
		return "it is a FIFO or a socket"
	}
	return ""
}

func (c *collection) writeItem(ctx context.Context, root int, name string, it *item) error {
	parent := path.Dir(name)
	if it.after.IsDir() {
		parent = name
	}
	dir, err := hostfiles.MakeDirs(root, parent)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	switch {
	case it.after.IsLink():
		return dirfd.PutLink(dir, path.Base(name), it.after.Target)
	case it.after.IsFile():
		return c.withFile(it.path, it.after, func(from *os.File) error {
			// No setuid, setgid or sticky bit; and the owner can read what the job made unreadable.
			return dirfd.PutFile(dir, path.Base(name), it.after.Mode&0o777|0o400, func(to *os.File) error {
				return dirfd.Copy(ctx, to, from, it.Size)
			})
		})
	}
	return nil
}
