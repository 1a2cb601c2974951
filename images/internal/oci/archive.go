package oci

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hutch/hutch/images/internal/layer"
)

const (
	// mostMembers is far more files than an archive of images has. One with more is a root file system.
	mostMembers = 20_000
	// longestMember bounds, with mostMembers, the memory that the list of members takes.
	longestMember = 512
)

// Archive is a tar that holds an OCI layout, the files of "docker save" or a root file system. It may be compressed.
type Archive struct {
	Stream io.Reader
	// Seekable, if set, reads the same bytes. Without it, or with compression, images' files are copied to Spool.
	Seekable io.ReaderAt
	Spool    *os.File
	// Most is how many bytes the tar may have.
	Most int64
}

type member struct {
	offset, size int64
	link         string
}

// Open reads the archive's image. If it holds several, ref chooses.
func (a Archive) Open(ref string) (*Image, error) {
	plain, compressed, err := Decompress(a.Stream)
	if err != nil {
		return nil, plainly(err)
	}
	// A decompressor of ours holds nothing but memory, so it needs no closing.
	rest := bounded(plain, a.Most)
	content, stream := io.ReaderAt(a.Spool), io.TeeReader(rest, a.Spool)
	position := func() int64 {
		offset, _ := a.Spool.Seek(0, io.SeekCurrent)
		return offset
	}
	if a.Seekable != nil && !compressed {
		section := io.NewSectionReader(a.Seekable, 0, math.MaxInt64)
		content, stream = a.Seekable, section
		position = func() int64 {
			offset, _ := section.Seek(0, io.SeekCurrent)
			return offset
		}
	}
	members, err := listMembers(stream, position, a.Most)
	if err != nil {
		return nil, plainly(err)
	}
	if files := layoutIn(members, content); files != nil {
		if content == a.Spool { // A compressed stream has its checksum at its end.
			if _, err := io.Copy(io.Discard, rest); err != nil {
				return nil, plainly(err)
			}
		}
		return files.image(ref)
	}
	if ref != "" {
		return nil, errors.New("it is a plain root file system, which has no images to choose from: leave out --ref")
	}
	if content == a.Spool {
		rest = io.MultiReader(io.NewSectionReader(a.Spool, 0, position()), rest)
	}
	return &Image{Layers: []Layer{{open: func() (io.ReadCloser, error) { return io.NopCloser(rest), nil }}}}, nil
}

// listMembers stops, and returns nil, as soon as the tar shows itself to be a root file system.
func listMembers(stream io.Reader, position func() int64, most int64) (map[string]member, error) {
	members := map[string]member{}
	archive := tar.NewReader(stream)
	for count := range mostMembers {
		entry, err := archive.Next()
		switch {
		case count == 0 && errors.Is(err, io.EOF):
			return nil, errors.New("it is empty")
		case count == 0 && (errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF) && position() > 0):
			return nil, errors.New(`it is no tar archive: give an OCI layout or archive, the output of "docker save", or a tarball of a root file system`)
		case errors.Is(err, io.EOF):
			return members, nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return nil, err
		case entry.Size > most:
			return nil, layer.ErrTooLarge
		}
		name := memberName(entry.Name)
		top, _, _ := strings.Cut(name, "/")
		if slices.Contains([]string{"bin", "dev", "etc", "lib", "sbin", "usr", "var"}, top) || len(name)+len(entry.Linkname) > longestMember {
			break
		}
		switch entry.Typeflag {
		case tar.TypeReg:
			members[name] = member{offset: position(), size: entry.Size}
		case tar.TypeSymlink: // Docker stores a layer that occurs twice as a link.
			members[name] = member{link: memberName(path.Join(path.Dir(name), entry.Linkname))}
		case tar.TypeLink:
			members[name] = member{link: memberName(entry.Linkname)}
		}
	}
	return nil, nil
}

func memberName(name string) string { return path.Clean("/" + name)[1:] }

// layoutIn returns the images' files, which may be in a folder of the archive, or nil if it has none.
func layoutIn(members map[string]member, content io.ReaderAt) layout {
	folder, found := "", false
	for name := range members {
		dir, base := path.Split(name)
		marksImage := base == layoutFile || base == savedFile && startsAList(content, members[name])
		if marksImage && strings.Count(dir, "/") <= 1 && (!found || dir < folder) {
			folder, found = dir, true
		}
	}
	if !found {
		return nil
	}
	return func(name string) (io.ReadCloser, int64, error) {
		file, exists := members[memberName(folder+name)]
		if file.link != "" {
			file, exists = members[file.link]
		}
		if !exists || file.link != "" {
			return nil, 0, fs.ErrNotExist
		}
		return io.NopCloser(io.NewSectionReader(content, file.offset, file.size)), file.size, nil
	}
}

// startsAList tells Docker's manifest.json from that of an application in a root file system.
func startsAList(content io.ReaderAt, file member) bool {
	start := make([]byte, min(file.size, 64))
	n, _ := content.ReadAt(start, file.offset)
	return strings.HasPrefix(strings.TrimSpace(string(start[:n])), "[")
}
