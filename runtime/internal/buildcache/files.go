package buildcache

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
)

// overhead is what each build and each file counts for beside its content, which so bounds their number too.
const overhead = 4 << 10

// A Key stands for all that a build depends on.
type Key [sha256.Size]byte

// File is a regular file that a build wrote.
type File struct {
	Path    string
	Mode    fs.FileMode
	Content []byte
}

// KeyOf hashes the settings of a build, and the names, modes and content of all its inputs. It follows no link.
func KeyOf(settings []string, inputs fs.FS) (Key, error) {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q", settings)
	err := fs.WalkDir(inputs, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, err := digest(inputs, path, info.Mode())
		_, _ = fmt.Fprintf(hash, "%q %o %q", path, uint32(info.Mode()), content)
		return err
	})
	return Key(hash.Sum(nil)), err
}

func digest(inputs fs.FS, path string, mode fs.FileMode) (string, error) {
	if mode&fs.ModeSymlink != 0 {
		return fs.ReadLink(inputs, path)
	} else if !mode.IsRegular() {
		return "", nil
	}
	file, err := inputs.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return string(hash.Sum(nil)), err
}

// Survey returns the size of a tree, and a Key that changes when a file in it is written, made or removed. It reads no
// content, and leaves out the folders in which compilers keep caches: the hidden ones, and var/cache.
func Survey(tree fs.FS) (state Key, size int64, err error) {
	hash := sha256.New()
	err = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		size += overhead + info.Size()
		if dir, _ := filepath.Split("/" + path); !strings.Contains(dir, "/.") && !strings.HasPrefix(dir, "/var/cache/") {
			_, _ = fmt.Fprintf(hash, "%q %o %d %d", path, uint32(info.Mode()), info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return Key(hash.Sum(nil)), size, err
}

var errUnfit = errors.New("the build cannot be kept")

// Read returns the files of a build, in a tree that nothing changes meanwhile. It returns nil if they take more than
// room, or if the tree holds anything but folders and regular files that can be read.
func Read(products fs.FS, room int64) []File {
	files := []File{}
	err := fs.WalkDir(products, ".", func(path string, entry fs.DirEntry, err error) error {
		if room -= overhead; err != nil || room < 0 {
			return errUnfit
		} else if entry.IsDir() {
			return nil
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() || info.Size() > room {
			return errUnfit
		}
		content, err := fs.ReadFile(products, path)
		files, room = append(files, File{path, info.Mode().Perm(), content}), room-info.Size()
		return err
	})
	if err != nil {
		return nil
	}
	return files
}
