package collect

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/hutch/hutch/rootfs/changes"
	"github.com/hutch/hutch/runtime/internal/gitpatch"
)

// patcher writes the changes under the working directory.
type patcher struct {
	*collection
	w *bufio.Writer
	// room is what is left of collect.max_total_size, for the new versions and for the old.
	newRoom, oldRoom int64
	folders          tally
}

func (c *collection) draftPatch(ctx context.Context, draft *os.File) (err error) {
	room := int64(c.Collect.MaxTotalSize)
	p := patcher{collection: c, w: bufio.NewWriter(&capped{draft, maxPatchSize}), newRoom: room, oldRoom: room}
	filter := c.tracker.patchFilter(c.view)
	if c.before.originals != nil {
		filter.trackedBefore = c.before.originals.tracked
	}
	err = c.overlay.Diff(ctx, c.before.snapshot, c.after, c.view.workdir, func(change changes.Change) error {
		wanted, err := filter.holds(change)
		if wanted && err == nil {
			err = p.add(ctx, change)
		}
		if err != nil {
			return fmt.Errorf("%.200q: %w", change.Path, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.warn(&p.folders, "left out of the patch")
	return p.w.Flush()
}

func (p *patcher) add(ctx context.Context, change changes.Change) error {
	const remedy = "leave it out with collect.exclude (--exclude)"
	if change.Unexamined {
		return errors.New(unexaminedReason)
	}
	if len(change.Path) > maxHostPath {
		return errors.New("its path is too long for git: " + remedy)
	}
	path := string(change.Path)
	name := p.view.workdir.Relative(path)
	if change.Before.IsDir() || change.After.IsDir() {
		p.folders.add(path, "git knows no empty folders")
	}
	if path == p.view.workdir.Roots[0] && (change.Before != nil && !change.Before.IsDir() || change.After != nil && !change.After.IsDir()) {
		return errors.New("the working directory is no folder any more")
	}
	if gitpatch.Refuses(name, change.After.IsLink()) {
		return errors.New("git apply refuses this name: " + remedy)
	}
	var blobs [2]gitpatch.Blob
	for i, version := range []*changes.Version{change.Before, change.After} {
		switch {
		case version == nil || version.IsDir():
		case version.IsLink():
			blobs[i] = gitpatch.Blob{Mode: gitpatch.Link, Content: io.NewSectionReader(strings.NewReader(version.Target), 0, int64(len(version.Target)))}
		case version.IsFile():
			file, start, err := p.open(path, version, version == change.Before)
			if err != nil {
				return err
			}
			if p.before.originals == nil || file != p.before.originals.file {
				defer file.Close()
			}
			if blobs[i], err = p.blobOf(ctx, version, io.NewSectionReader(cancellable{ctx, file}, start, version.Size)); err != nil {
				return err
			}
		default:
			return errors.New("a patch cannot hold a FIFO or a socket: " + remedy)
		}
	}
	return gitpatch.Write(p.w, name, blobs[0], blobs[1])
}

// open returns the file that holds a version's content, and where in it that starts.
func (p *patcher) open(path string, version *changes.Version, old bool) (file *os.File, start int64, err error) {
	room := &p.newRoom
	if old {
		room = &p.oldRoom
	}
	if version.Size > int64(p.Collect.MaxFileSize) {
		return nil, 0, fmt.Errorf("it is larger than collect.max_file_size (%s): raise that, or exclude it", p.Collect.MaxFileSize)
	}
	if *room -= version.Size; *room < 0 {
		return nil, 0, fmt.Errorf("the files together are larger than collect.max_total_size (%s): raise that", p.Collect.MaxTotalSize)
	}
	if !old || version.InImage {
		file, err = p.tracker.overlay.Open(path, version)
		return file, 0, err
	}
	start, kept := p.before.originals.starts[keyOf(version)]
	if !kept {
		return nil, 0, errors.New("its earlier content was not kept, since it was excluded or past a limit of collect at that time")
	}
	return p.before.originals.file, start, nil
}

// blobOf scans old versions too, since a patch shows what was removed.
func (p *patcher) blobOf(ctx context.Context, version *changes.Version, content *io.SectionReader) (gitpatch.Blob, error) {
	if p.scanner != nil {
		if verdict, _, why := p.scan(ctx, io.NewSectionReader(content, 0, content.Size())); verdict != clean {
			return gitpatch.Blob{}, errors.New(why)
		}
	}
	if version.Mode&0o100 != 0 {
		return gitpatch.Blob{Mode: gitpatch.Executable, Content: content}, nil
	}
	return gitpatch.Blob{Mode: gitpatch.Regular, Content: content}, nil
}

type cancellable struct {
	ctx context.Context
	r   io.ReaderAt
}

func (c cancellable) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.ReadAt(p, offset)
}
