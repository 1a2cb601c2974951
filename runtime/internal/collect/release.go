package collect

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/rootfs/workspace"
)

// The values of a file's scan.
const (
	clean      = "clean"
	infected   = "infected"
	notScanned = "not_scanned"
)

// releaser reads, scans and stores the listed files.
type releaser struct {
	*collection
	// batch begins with the first file that is stored, unless that fails with noBatch.
	batch   *workspace.Batch
	noBatch error
	// adds are carried out by one goroutine, so that a file is stored while the next is read.
	adds   chan func()
	adding sync.WaitGroup
	// room is what is left of collect.max_total_size.
	room int64
}

func (c *collection) release(ctx context.Context) error {
	r := releaser{collection: c, room: int64(c.Collect.MaxTotalSize)}
	defer func() {
		if r.batch != nil {
			r.adding.Wait()
			close(r.adds)
			r.batch.Close()
		}
	}()
	for _, it := range c.items {
		if !it.after.IsFile() || !r.admit(it) {
			continue
		}
		if err := c.withFile(it.path, it.after, func(file *os.File) error { return r.examine(ctx, it, file) }); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.adding.Wait(); r.batch != nil {
		r.batch.Commit()
	}
	r.handOutReferences()
	return c.inlineUnstored(ctx)
}

func (r *releaser) admit(it *item) bool {
	switch {
	case it.Size > int64(r.Collect.MaxFileSize):
		it.Skipped = fmt.Sprintf("it is larger than collect.max_file_size (%s)", r.Collect.MaxFileSize)
	case it.Size > r.room:
		it.Skipped = fmt.Sprintf("the files together are larger than collect.max_total_size (%s)", r.Collect.MaxTotalSize)
	default:
		r.room -= it.Size
		return true
	}
	if r.scanner != nil {
		it.Scan = notScanned
	}
	return false
}

func (r *releaser) examine(ctx context.Context, it *item, file *os.File) error {
	if err := r.identify(ctx, it, file); err != nil {
		return err
	}
	if r.scanner != nil {
		it.Scan, it.Signature, it.Skipped = r.scan(ctx, io.NewSectionReader(file, 0, it.Size))
	}
	it.released = it.Skipped == ""
	buffered := it.Size <= maxInlineText
	if it.released && it.text && buffered && it.Size <= r.inlineRoom {
		it.Content = new(string(r.buffer))
		r.inlineRoom -= it.Size
	}
	switch {
	case !r.stores(it) || !r.begin():
	case buffered:
		content := bytes.Clone(r.buffer)
		r.add(it, func(to *os.File) error {
			_, err := to.Write(content)
			return err
		})
	default:
		r.add(it, func(to *os.File) error { return dirfd.Copy(ctx, to, file, it.Size) })
		r.adding.Wait()
	}
	return nil
}

func (r *releaser) add(it *item, fill func(*os.File) error) {
	entry := entryOf(it)
	r.adding.Add(1)
	r.adds <- func() {
		defer r.adding.Done()
		r.batch.Add(entry, fill)
	}
}

// scan returns clamd's verdict, and unless that is clean, why the content is held back.
func (c *collection) scan(ctx context.Context, content *io.SectionReader) (verdict, signature, why string) {
	signature, err := c.scanner.Scan(ctx, content)
	switch {
	case err != nil:
		return notScanned, "", "it was not scanned, since " + err.Error()
	case signature != "":
		return infected, signature, "it is infected with " + signature
	}
	return clean, "", ""
}

// stores is true for the quarantine even without collect.store, since the file would be lost otherwise.
func (r *releaser) stores(it *item) bool {
	return it.released && *r.Collect.Store || it.Scan == notScanned && it.SHA256 != ""
}

func entryOf(it *item) workspace.Entry {
	return workspace.Entry{ID: it.SHA256, Size: it.Size, Name: it.Name, MIME: it.MIME, Quarantined: !it.released}
}

func (r *releaser) begin() bool {
	if r.batch == nil && r.noBatch == nil {
		var store *workspace.Workspace
		if store, r.noBatch = workspace.Open(r.tracker.config.Home, r.Collect.Workspace); r.noBatch == nil {
			r.batch, r.noBatch = store.Begin()
		}
		if r.batch != nil {
			r.adds = make(chan func(), 16)
			go func() {
				for add := range r.adds {
					add()
				}
			}()
		}
	}
	return r.noBatch == nil
}

func (r *releaser) handOutReferences() {
	var unstored, quarantined, lost tally
	for _, it := range r.items {
		if !r.stores(it) {
			continue
		}
		err := r.noBatch
		if err == nil {
			err = r.batch.Err(entryOf(it))
		}
		switch {
		case it.released && err == nil:
			it.WorkspaceRef = entryOf(it).Ref()
		case it.released:
			unstored.add(it.Path, err)
		case err == nil:
			quarantined.add(it.Path, it.Skipped)
			it.Skipped += fmt.Sprintf("; \"hutch workspace cat --quarantine %s\" takes it from the quarantine of workspace %q", it.SHA256, r.Collect.Workspace)
		default:
			lost.add(it.Path, err)
			it.Skipped += fmt.Sprintf("; nor could it be kept in quarantine: %v", err)
		}
	}
	r.warn(&unstored, "not stored")
	r.warn(&quarantined, "put in quarantine")
	r.warn(&lost, "neither scanned nor kept in quarantine")
}
