package debian

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ulikunitz/xz"

	"github.com/hutch/hutch/images/internal/layer"
)

// unpack makes root from the files of the packages in dir, and runs nothing of theirs.
func unpack(ctx context.Context, dir, root string) error {
	packages, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	source := withMergedUsr(func(visit layer.Visitor) error {
		for _, each := range packages {
			if err := readPackage(filepath.Join(dir, each.Name()), visit); err != nil {
				return fmt.Errorf("unpack %s: %w", each.Name(), err)
			}
		}
		return nil
	})
	budget := layer.Budget{Bytes: math.MaxInt64, Entries: math.MaxInt64}
	_, err = layer.Unpack(ctx, source, layer.Target{Dir: root, Budget: &budget, Neutralised: func(string, string) {}})
	return err
}

// readPackage reads the member data.tar.xz of a package, which is an ar archive.
func readPackage(path string, visit layer.Visitor) error {
	const magicSize, headerSize, nameEnd, sizeStart, sizeEnd = 8, 60, 16, 48, 58
	archive, err := os.Open(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	var header [headerSize]byte
	for at := int64(magicSize); ; {
		if _, err := archive.ReadAt(header[:], at); errors.Is(err, io.EOF) {
			return errors.New("it has no data.tar.xz")
		} else if err != nil {
			return err
		}
		size, err := strconv.ParseUint(strings.TrimSpace(string(header[sizeStart:sizeEnd])), 10, 63)
		if err != nil {
			return errors.New("it is no Debian package")
		}
		if at += headerSize; strings.TrimRight(string(header[:nameEnd]), " /") == "data.tar.xz" {
			data, err := xz.NewReader(bufio.NewReader(io.NewSectionReader(archive, at, int64(size))))
			if err != nil {
				return err
			}
			return layer.Tar(data)(visit)
		}
		at += int64(size + size%2)
	}
}

// withMergedUsr moves /bin and its like below /usr, and leaves links in their place. Packages expect that to be done.
func withMergedUsr(source layer.Source) layer.Source {
	merged := []string{"bin", "sbin", "lib", "lib64"}
	move := func(name string) string {
		if top, _, _ := strings.Cut(name, "/"); slices.Contains(merged, top) {
			return "usr/" + name
		}
		return name
	}
	return func(visit layer.Visitor) error {
		present := map[string]bool{}
		err := source(func(entry *tar.Header, content io.Reader) error {
			if entry.Typeflag == tar.TypeSymlink && slices.Contains(merged, entry.Name) {
				return nil
			}
			if entry.Name = move(entry.Name); entry.Typeflag == tar.TypeLink {
				entry.Linkname = move(filepath.Clean(entry.Linkname))
			}
			present[entry.Name] = true
			return visit(entry, content)
		})
		for _, top := range merged {
			if err == nil && present[move(top)] {
				err = visit(&tar.Header{Typeflag: tar.TypeSymlink, Name: top, Linkname: move(top), Mode: 0o777}, nil)
			}
		}
		return err
	}
}
