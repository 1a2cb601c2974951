package recipe

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/hutch/hutch/images/internal/layer"
)

// userID is the id of "user" in a sandbox.
const userID = 1000

// Entries reads the recipe's files as a layer. Without times, a new checkout of the same files gives the same entries.
func (r *Recipe) Entries(ctx context.Context, withTimes bool) layer.Source {
	return func(visit layer.Visitor) error {
		for _, file := range r.Files {
			err := file.entries(ctx, func(entry *tar.Header, content io.Reader) error {
				entry.Uid, entry.Gid, entry.PAXRecords = 0, 0, nil
				if file.Owner == "user" {
					entry.Uid, entry.Gid = userID, userID
				}
				if !withTimes {
					entry.ModTime = time.Time{}
				}
				return visit(entry, content)
			})
			if err != nil {
				return fmt.Errorf("copy to %s: %w", file.Path, err)
			}
		}
		return nil
	}
}

func (f File) entries(ctx context.Context, visit layer.Visitor) error {
	target := path.Join(".", path.Clean(f.Path))
	if f.Content != nil {
		entry := &tar.Header{Typeflag: tar.TypeReg, Name: target, Mode: 0o644, Size: int64(len(*f.Content)), ModTime: time.Now()}
		if strings.HasPrefix(*f.Content, "#!") {
			entry.Mode = 0o755
		}
		return visit(entry, strings.NewReader(*f.Content))
	}
	info, err := os.Stat(f.Source)
	if err != nil {
		return err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is neither a file nor a folder", f.Source)
	}
	source, err := os.Open(f.Source)
	if err != nil {
		return err
	}
	defer source.Close()
	if !info.IsDir() {
		if strings.HasSuffix(f.Path, "/") {
			target = path.Join(target, filepath.Base(f.Source))
		}
		return visit(&tar.Header{Typeflag: tar.TypeReg, Name: target, Mode: int64(info.Mode().Perm()), Size: info.Size(), ModTime: info.ModTime()}, source)
	}
	return layer.Folder(ctx, source, 0)(func(entry *tar.Header, content io.Reader) error {
		entry.Name = path.Join(target, entry.Name)
		if entry.Typeflag == tar.TypeLink {
			entry.Linkname = path.Join(target, entry.Linkname)
		}
		return visit(entry, content)
	})
}

// Onto keeps entries from replacing the parent's folders, and its links to folders, such as /bin.
func Onto(parent *layer.View, entries layer.Source) layer.Source {
	return func(visit layer.Visitor) error {
		return entries(func(entry *tar.Header, content io.Reader) error {
			switch existing, _ := parent.Find(entry.Name); { // What cannot be found is not replaced either.
			case !existing.IsDir():
			case entry.Typeflag == tar.TypeDir && existing.Path != entry.Name:
				return nil
			case entry.Typeflag == tar.TypeReg:
				return fmt.Errorf(`%.200q is a folder of the image: end the "path" in "/" to copy a file into it`, "/"+entry.Name)
			}
			return visit(entry, content)
		})
	}
}
