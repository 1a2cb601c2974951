package inputs

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/job"
)

// copier copies one source of the host. Links in a folder are copied as links, so it reads nothing outside.
type copier struct {
	Writer
	ctx   context.Context
	input job.Input
	found *findings
}

// findings are what copies have come across.
type findings struct {
	// repositories are the copied folders that have a .git.
	repositories []string
	warnings     []string
}

func (c copier) copySource() error {
	w, input := c.Writer, c.input
	handle, stat, err := lookUpSource(input.Source, w.NoSymlinks)
	if err != nil {
		return err
	}
	defer unix.Close(handle)
	to := w.destination(input, stat.Mode&unix.S_IFMT == unix.S_IFDIR)
	if err := w.checkVisible(to); err != nil {
		return err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return c.copyDir(handle, ".", input.Source, to, &stat)
	case unix.S_IFREG:
		from, err := reopen(handle, input.Source)
		if err != nil {
			return err
		}
		defer from.Close()
		return w.putFile(to, modeOr(input, stat.Mode&0o777), c.fillFrom(from, &stat))
	}
	return special(input.Source)
}

// destination follows cp: with no path, or with that of a folder, a file keeps its name.
func (w Writer) destination(input job.Input, isDir bool) string {
	name := filepath.Base(input.Source)
	if name == ".." || name == "/" {
		name = "."
	}
	to := w.absolute(input.Path)
	if input.Path == "" || !isDir && (strings.HasSuffix(input.Path, "/") || w.Root.Is(to, unix.S_IFDIR)) {
		return path.Join(to, name)
	}
	return to
}

// copyDir copies what is in the folder name of parent. The host calls that folder source.
func (c copier) copyDir(parent int, name, source, to string, stat *unix.Stat_t) error {
	from, err := unix.Openat(parent, name, dirfd.DirFlags, 0)
	if err != nil {
		return unreadable(source, err)
	}
	defer unix.Close(from)
	names, _, err := dirfd.Names(from, math.MaxInt)
	if err != nil {
		return unreadable(source, err)
	}
	dir, err := c.openDir(to, stat.Mode&0o777|0o700)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	resolved := c.Root.Resolve(to)
	for _, name := range names {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		if mount := c.mountOver(path.Join(resolved, name)); mount == path.Join(resolved, name) {
			c.found.warnings = append(c.found.warnings, fmt.Sprintf("%.200q was not copied, since the mount on %q would hide it", filepath.Join(source, name), mount))
			continue
		} else if mount != "" {
			return c.checkVisible(path.Join(to, name))
		}
		if name == ".git" {
			c.found.repositories = append(c.found.repositories, to)
		}
		if err := c.copyEntry(from, dir, name, filepath.Join(source, name), path.Join(to, name)); err != nil {
			return err
		}
	}
	return nil
}

func (c copier) copyEntry(from, dir int, name, source, to string) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(from, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return unreadable(source, err)
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return c.copyDir(from, name, source, to, &stat)
	case unix.S_IFLNK:
		target, err := dirfd.Readlink(from, name)
		if err != nil {
			return unreadable(source, err)
		}
		return c.putLinkIn(dir, to, target)
	case unix.S_IFREG:
		file, err := dirfd.OpenFile(from, name)
		if err != nil {
			return unreadable(source, err)
		}
		defer file.Close()
		return c.putFileIn(dir, to, modeOr(c.input, stat.Mode&0o777), c.fillFrom(file, &stat))
	}
	return special(source)
}

// fillFrom keeps the time too, which tools such as make go by.
func (c copier) fillFrom(from *os.File, stat *unix.Stat_t) func(*os.File) error {
	return func(to *os.File) error {
		if err := dirfd.Copy(c.ctx, to, from, stat.Size); err != nil {
			return err
		}
		return unix.UtimesNanoAt(int(to.Fd()), "", []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_EMPTY_PATH)
	}
}

func unreadable(source string, err error) error {
	if errors.Is(err, unix.ENOENT) {
		return job.Invalid("bad_input", "the host has no file or folder %.200q: check the path", source)
	}
	return job.Invalid("bad_input", "cannot read %.200q on the host: %v", source, err)
}

func special(source string) error {
	return job.Invalid("bad_input", "%.200q is a socket, FIFO or device, and only files, folders and links can be copied: leave it out", source)
}
