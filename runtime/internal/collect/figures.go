package collect

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/rootfs/workspace"
	"github.com/hutch/hutch/runtime/internal/clamd"
	"github.com/hutch/hutch/runtime/job"
)

// figure is a display's picture on its way to a file.
type figure struct {
	*job.Figure
	entry   workspace.Entry
	content []byte
}

// KeepFigures treats the pictures among a cell's displays as it would changed files: it scans them, stores them and writes
// them to Out. It sets the Figure of each.
func KeepFigures(ctx context.Context, home string, r Request, displays []job.Display) error {
	stores := *r.Collect.Store && !r.WantsNothing()
	if !stores && r.Out == "" {
		return nil
	}
	var released []figure
	count := 0
	for i := range displays {
		content, mime, extension := pictureOf(displays[i])
		if len(content) == 0 {
			continue
		}
		count++
		// With its hash in the name, it replaces no figure of an earlier cell, and no collected file.
		id := fmt.Sprintf("%x", sha256.Sum256(content))
		kept := &job.Figure{Name: fmt.Sprintf("figure-%d-%.8s.%s", count, id, extension), MIME: mime, Size: int64(len(content))}
		kept.Skipped = whyHeldBack(ctx, r, count, content)
		if displays[i].Figure = kept; kept.Skipped == "" {
			released = append(released, figure{kept, workspace.Entry{ID: id, Size: kept.Size, Name: kept.Name, MIME: mime}, content})
		}
	}
	if len(released) == 0 {
		return nil
	}
	if stores {
		storeFigures(home, r.Collect.Workspace, released)
	}
	if r.Out != "" {
		if err := writeFigures(r.Out, released); err != nil {
			return outError("a figure was not written: " + err.Error())
		}
	}
	return nil
}

// pictureOf returns the first form of a display that its text cannot stand for, if it has one.
func pictureOf(d job.Display) (content []byte, mime, extension string) {
	decoded := func(text string) []byte {
		content, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return nil
		}
		return content
	}
	switch {
	case d.PNG != "":
		return decoded(d.PNG), "image/png", "png"
	case d.JPEG != "":
		return decoded(d.JPEG), "image/jpeg", "jpg"
	case d.SVG != "":
		return []byte(d.SVG), "image/svg+xml", "svg"
	case d.PDF != "":
		return decoded(d.PDF), "application/pdf", "pdf"
	case strings.Contains(d.HTML, "<script"): // A chart that a browser draws, such as plotly's.
		return []byte(d.HTML), "text/html", "html"
	}
	return nil, "", ""
}

func whyHeldBack(ctx context.Context, r Request, count int, content []byte) string {
	size := int64(len(content))
	switch {
	case count > r.Collect.MaxFiles:
		return fmt.Sprintf("there are more figures than collect.max_files (%d)", r.Collect.MaxFiles)
	case size > int64(r.Collect.MaxFileSize):
		return fmt.Sprintf("it is larger than collect.max_file_size (%s)", r.Collect.MaxFileSize)
	case r.Clamd == "":
		return ""
	}
	scanner, err := clamd.New(r.Clamd)
	if err != nil {
		return err.Error()
	}
	_, _, why := (&collection{scanner: scanner}).scan(ctx, io.NewSectionReader(bytes.NewReader(content), 0, size))
	return why
}

func (f figure) fill(to *os.File) error {
	_, err := to.Write(f.content)
	return err
}

func storeFigures(home, name string, figures []figure) {
	var batch *workspace.Batch
	store, noBatch := workspace.Open(home, name)
	if noBatch == nil {
		batch, noBatch = store.Begin()
	}
	if noBatch == nil {
		defer batch.Close()
		for _, f := range figures {
			batch.Add(f.entry, f.fill)
		}
		batch.Commit()
	}
	for _, f := range figures {
		err := noBatch
		if err == nil {
			err = batch.Err(f.entry)
		}
		if err != nil {
			f.Skipped = "it was not stored: " + err.Error()
		} else {
			f.Workspace, f.WorkspaceRef = name, f.entry.Ref()
		}
	}
}

func writeFigures(out string, figures []figure) error {
	if err := os.MkdirAll(out, 0o777); err != nil {
		return err
	}
	dir, err := os.Open(out)
	if err != nil {
		return err
	}
	for _, f := range figures {
		if err == nil {
			err = dirfd.PutFile(int(dir.Fd()), f.Name, 0o644, f.fill)
		}
	}
	return errors.Join(err, dir.Close())
}
