// Package inputs writes a Job's input files into a sandbox's root, from the host.
package inputs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/rootfs/workspace"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/internal/worktree"
	"github.com/hutch/hutch/runtime/job"
)

// Writer writes below one root, while nothing runs in it.
type Writer struct {
	// Root is the overlay's root, without the mounts on it. In a session it is hostile.
	Root    inroot.Root
	Workdir string
	// UID and GID own what is made, inside the sandbox.
	UID, GID int
	// Home and Workspace say where references lead.
	Home, Workspace string
	// NoSymlinks refuses a source whose path has a link in it, for paths that were checked and must not have changed.
	NoSymlinks bool
	// Mounts are the Job's. An input below one would be hidden by it.
	Mounts []job.Mount
	// Atomic is for a root that outlives this process: a kill leaves each file whole, old or new.
	Atomic bool
}

// Write writes the files in order. A later one replaces an earlier one of the same path.
func (w Writer) Write(ctx context.Context, files []job.Input) (warnings []string, err error) {
	var found findings
	for i, input := range files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if input.Source != "" {
			err = copier{w, ctx, input, &found}.copySource()
		} else {
			err = w.writeInput(ctx, input)
		}
		if err != nil {
			return nil, explain(fmt.Sprintf("files[%d]", i), err)
		}
	}
	return append(found.warnings, w.checkRepositories(found.repositories)...), nil
}

// Destinations returns absolute paths at or below which Write would write.
func (w Writer) Destinations(files []job.Input) (paths []string) {
	for _, input := range files {
		if info, err := os.Stat(input.Source); err == nil {
			paths = append(paths, w.destination(input, info.IsDir()))
		} else {
			paths = append(paths, w.absolute(input.Path))
		}
	}
	return paths
}

// checkRepositories warns of the first copied worktree, submodule or shared clone whose data stayed on the host.
func (w Writer) checkRepositories(tops []string) []string {
	for _, top := range tops {
		if missing := worktree.Missing(w.Root, top); missing != "" && w.checkVisible(missing) == nil {
			return []string{fmt.Sprintf("git will fail in %.200q, since its .git leads to %.200q, which is outside the copy: "+
				"copy a whole clone (git clone --dissociate), or mount the repository that it belongs to at that path", top, missing)}
		}
	}
	return nil
}

// MkdirAll makes a folder and its parents. Links on the way resolve inside the root.
func (w Writer) MkdirAll(name string) error {
	dir, err := w.openDir(w.absolute(name), dirMode)
	if err != nil {
		return explain("make a folder", err)
	}
	return unix.Close(dir)
}

// WriteFile writes one file, and makes its parents.
func (w Writer) WriteFile(name string, content []byte, mode os.FileMode) error {
	return explain("write a file", w.putFile(w.absolute(name), modeChoice{bits: uint32(mode.Perm())}, fillWith(content)))
}

func (w Writer) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", w.Workdir, name)
}

func (w Writer) writeInput(ctx context.Context, input job.Input) error {
	to := w.absolute(input.Path)
	if err := w.checkVisible(to); err != nil {
		return err
	}
	mode := modeOr(input, fileMode)
	switch {
	case input.WorkspaceRef != "":
		return w.copyStored(ctx, input.WorkspaceRef, to, mode)
	case len(input.ContentBase64) > 0:
		return w.putFile(to, mode, fillWith(input.ContentBase64))
	case input.Content == "" && strings.HasSuffix(input.Path, "/"):
		dir, err := w.openDir(to, modeOr(input, dirMode).bits)
		if err != nil {
			return err
		}
		return unix.Close(dir)
	}
	return w.putFile(to, mode, func(file *os.File) error {
		_, err := file.WriteString(input.Content)
		return err
	})
}

func modeOr(input job.Input, otherwise uint32) modeChoice {
	if mode, err := strconv.ParseUint(input.Mode, 8, 12); err == nil {
		return modeChoice{bits: uint32(mode)}
	}
	return modeChoice{bits: otherwise, keepsOld: true}
}

func fillWith(content []byte) func(*os.File) error {
	return func(file *os.File) error {
		_, err := file.Write(content)
		return err
	}
}

func (w Writer) checkVisible(name string) error {
	if mount := cmp.Or(w.mountOver(name), w.mountOver(w.Root.ResolveFolder(name))); mount != "" {
		return job.Invalid("bad_input", "%.200q would be hidden by the mount on %q: choose another path", name, mount)
	}
	return nil
}

// mountOver returns the path of a mount at or above a clean path, or "".
func (w Writer) mountOver(name string) string {
	for _, mount := range slices.Concat(w.Mounts, []job.Mount{{Path: "/proc"}, {Path: "/sys"}, {Path: "/dev"}}) {
		if covered := path.Clean(mount.Path); strings.HasPrefix(name+"/", covered+"/") {
			return covered
		}
	}
	return ""
}

func (w Writer) copyStored(ctx context.Context, ref, to string, mode modeChoice) error {
	store, err := workspace.Open(w.Home, w.Workspace)
	if err != nil {
		return err
	}
	from, err := store.Read(ctx, ref)
	if errors.Is(err, workspace.ErrNotFound) || errors.Is(err, workspace.ErrBadRef) {
		return job.Invalid("workspace_ref", "%v", err)
	} else if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	return w.putFile(to, mode, func(file *os.File) error { return dirfd.Copy(ctx, file, from, info.Size()) })
}

// explain says which input failed, and keeps whose fault it is.
func explain(what string, err error) error {
	if known, ok := errors.AsType[*job.Error](err); ok {
		return &job.Error{Status: known.Status, Reason: known.Reason, Message: what + ": " + known.Message}
	} else if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}
