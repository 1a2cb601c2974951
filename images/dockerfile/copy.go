package dockerfile

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/images/internal/layer"
	"github.com/hutch/hutch/images/internal/oci"
)

var errRemote = errors.New("ADD takes only local files, and no --exclude: fetch with RUN curl or git, and --allow-host")

func isRemote(source string) bool {
	return strings.Contains(source, "://") || strings.HasPrefix(source, "git@")
}

// A transfer is a COPY, an ADD, or with no sources the making of a folder.
type transfer struct {
	instructions.SourcesAndDest
	title, from, chown, chmod string
	// unpack has a tar archive stand for its content.
	unpack bool
}

// A copier gives the entries of one transfer's layer.
type copier struct {
	transfer
	source *source
	// names are the paths to copy, and into the image as it is before.
	names []string
	into  *layer.View
	// to is absolute.
	to       string
	toFolder bool
	// owner and mode are nil to leave them.
	owner *[2]int
	mode  *int64
}

func (b *build) copy(ctx context.Context, s *stage, t transfer) (err error) {
	c := copier{transfer: t, to: s.absolute(t.DestPath)}
	if c.into, err = s.view(); err != nil {
		return err
	}
	defer c.into.Close()
	existing, err := c.into.Find(c.to)
	if err != nil || existing.IsDir() && len(t.SourcePaths)+len(t.SourceContents) == 0 {
		return err
	}
	if len(t.SourcePaths) > 0 {
		var done func()
		if c.source, done, err = b.open(ctx, t.from); err != nil {
			return err
		}
		defer done()
	}
	if err := cmp.Or(c.findSources(), c.readFlags()); err != nil {
		return err
	}
	last := t.DestPath[strings.LastIndexByte(t.DestPath, '/')+1:]
	if c.toFolder = existing.IsDir() || last == "" || last == "." || last == ".."; !c.toFolder && len(c.names)+len(t.SourceContents) > 1 {
		return fmt.Errorf("several files cannot all become %.200q: end it with a slash to make it a folder", t.DestPath)
	}
	// A file that was only touched, as by a new checkout, is no reason to build again.
	content, err := layer.Digest(func(visit layer.Visitor) error {
		return c.entries(func(entry *tar.Header, content io.Reader) error {
			entry.ModTime = time.Unix(0, 0)
			return cmp.Or(context.Cause(ctx), visit(entry, content))
		})
	})
	if err != nil {
		return err
	}
	return b.step(s, t.title, content, func(func(string)) (*images.Image, error) { return b.store.AddLayer(ctx, s.files, c.entries) })
}

func (c *copier) findSources() error {
	for _, pattern := range c.SourcePaths {
		if isRemote(pattern) {
			return errRemote
		}
		names, err := c.source.match(pattern)
		if c.names = append(c.names, names...); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) readFlags() error {
	if c.chmod != "" {
		mode, err := strconv.ParseUint(c.chmod, 8, 12)
		if c.mode = new(int64(mode)); err != nil {
			return fmt.Errorf("--chmod=%.40s is no octal mode: write one such as 755", c.chmod)
		}
	}
	if c.chown == "" {
		return nil
	}
	user, group, hasGroup := strings.Cut(c.chown, ":")
	uid, gid, err := lookUp(c.into, "/etc/passwd", user)
	if hasGroup && err == nil {
		gid, _, err = lookUp(c.into, "/etc/group", group)
	}
	c.owner = &[2]int{uid, gid}
	return err
}

// lookUp returns the two numbers of an account. A number stands for both, with or without an entry.
func lookUp(image *layer.View, list, name string) (id, next int, err error) {
	if id, err := strconv.Atoi(name); err == nil {
		return id, id, nil
	}
	var text []byte
	file, err := image.Find(list)
	if file != nil && !file.IsDir() {
		err = file.Visit("", func(_ *tar.Header, content io.Reader) (err error) {
			if content != nil {
				text, err = io.ReadAll(io.LimitReader(content, 4<<20))
			}
			return err
		})
	}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(line, ":"); len(fields) > 3 && fields[0] == name {
			id, err = strconv.Atoi(fields[2])
			next, _ = strconv.Atoi(fields[3]) // A group has no second number.
			return id, next, err
		}
	}
	if name == "root" {
		return 0, 0, err
	}
	return 0, 0, cmp.Or(err, fmt.Errorf("%.80q is not in the image's %s: add it with RUN useradd, or give a number", name, list))
}

func (c *copier) entries(visit layer.Visitor) error {
	if len(c.SourcePaths)+len(c.SourceContents) == 0 {
		return c.makeFolders(c.to, visit)
	}
	for _, name := range c.names {
		if err := c.copyPath(name, visit); err != nil {
			return err
		}
	}
	for _, document := range c.SourceContents {
		to := c.fileName(document.Path)
		entry := &tar.Header{Typeflag: tar.TypeReg, Name: to[1:], Mode: 0o644, Size: int64(len(document.Data)), ModTime: time.Now()}
		if err := cmp.Or(c.makeFolders(path.Dir(to), visit), c.adjusted(visit, false)(entry, strings.NewReader(document.Data))); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) fileName(source string) string {
	if c.toFolder {
		return path.Join(c.to, path.Base(source))
	}
	return c.to
}

func (c *copier) copyPath(name string, visit layer.Visitor) error {
	file, err := c.source.view.Find(name)
	switch {
	case file == nil:
		return cmp.Or(err, fmt.Errorf("%.200q has gone meanwhile", name))
	case file.IsDir():
		return cmp.Or(c.makeFolders(c.to, visit), c.source.walk(file, c.to[1:], c.adjusted(visit, c.from != "")))
	case c.unpack && (strings.HasSuffix(name, ".tar.xz") || strings.HasSuffix(name, ".txz")):
		return fmt.Errorf("ADD cannot unpack %.200q: COPY it, and unpack it with RUN tar", name)
	case c.unpack && errors.Is(readArchive(file, func(*tar.Header, io.Reader) error { return errIsArchive }), errIsArchive):
		return cmp.Or(c.makeFolders(c.to, visit), readArchive(file, func(entry *tar.Header, content io.Reader) error {
			if entry.Name = path.Join(c.to, entry.Name)[1:]; entry.Typeflag == tar.TypeLink {
				entry.Linkname = path.Join(c.to, path.Join("/", entry.Linkname))[1:]
			}
			return c.adjusted(visit, true)(entry, content)
		}))
	}
	to := c.fileName(name)
	return cmp.Or(c.makeFolders(path.Dir(to), visit), file.Visit(to[1:], c.adjusted(visit, c.from != "")))
}

var errIsArchive = errors.New("it is an archive")

func readArchive(file *layer.File, visit layer.Visitor) error {
	return file.Visit("", func(_ *tar.Header, content io.Reader) error {
		stream, _, err := oci.Decompress(content)
		if err != nil {
			return err
		}
		defer stream.Close()
		return layer.Tar(stream)(visit)
	})
}

// adjusted applies --chown and --chmod. Without the first, what comes from the context belongs to root.
func (c *copier) adjusted(visit layer.Visitor, keepOwner bool) layer.Visitor {
	return func(entry *tar.Header, content io.Reader) error {
		if c.owner != nil {
			entry.Uid, entry.Gid = c.owner[0], c.owner[1]
		} else if !keepOwner {
			entry.Uid, entry.Gid = 0, 0
		}
		if c.mode != nil && entry.Typeflag != tar.TypeSymlink {
			entry.Mode = *c.mode
		}
		// The destination stays as it is, and so does a link to a folder, such as /bin.
		if entry.Typeflag == tar.TypeDir {
			if existing, _ := c.into.Find(entry.Name); existing.IsDir() && (existing.Path != entry.Name || "/"+entry.Name == c.to) {
				return nil
			}
		}
		return visit(entry, content)
	}
}

// makeFolders makes those that the image lacks, for the owner.
func (c *copier) makeFolders(dir string, visit layer.Visitor) error {
	existing, err := c.into.Find(dir)
	if err != nil || existing.IsDir() {
		return err
	} else if existing != nil {
		return fmt.Errorf("%.200q is a file of the image, and no folder: choose another path", dir)
	}
	entry := &tar.Header{Typeflag: tar.TypeDir, Name: dir[1:], Mode: 0o755, ModTime: time.Now()}
	if c.owner != nil {
		entry.Uid, entry.Gid = c.owner[0], c.owner[1]
	}
	return cmp.Or(c.makeFolders(path.Dir(dir), visit), visit(entry, nil))
}
