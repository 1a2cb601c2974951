package oci

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	indexFile  = "index.json"
	layoutFile = "oci-layout"
	savedFile  = "manifest.json" // of "docker save"

	refAnnotation  = "org.opencontainers.image.ref.name"
	nameAnnotation = "io.containerd.image.name"
)

// layout opens the files of an OCI layout or of "docker save", in a folder or in an archive, and gives their sizes.
type layout func(name string) (io.ReadCloser, int64, error)

// OpenFolder reads the image in a folder. If it holds several, ref chooses.
func OpenFolder(dir, ref string) (*Image, error) {
	files := layout(func(name string) (io.ReadCloser, int64, error) {
		if !filepath.IsLocal(name) {
			return nil, 0, fs.ErrNotExist
		}
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDONLY|syscall.O_NONBLOCK, 0) // A FIFO must not block.
		if err != nil {
			return nil, 0, err
		}
		info, err := file.Stat()
		if err != nil || !info.Mode().IsRegular() {
			file.Close()
			return nil, 0, cmp.Or(err, fs.ErrNotExist)
		}
		return file, info.Size(), nil
	})
	if !files.has(indexFile) && !files.has(savedFile) {
		return nil, errors.New(`the folder is no OCI layout: if it is a root file system, run "tar -C FOLDER -c . | hutch image import NAME -"`)
	}
	return files.image(ref)
}

func (l layout) has(name string) bool {
	file, _, err := l(name)
	return err == nil && file.Close() == nil
}

func (l layout) open(name string) (io.ReadCloser, error) {
	file, _, err := l(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("it lacks the file %.200q, so it is truncated or incomplete: %s", name, fetchAgain)
	}
	return file, err
}

func (l layout) manifest(digest v1.Hash) (io.ReadCloser, error) { return l.blob(digest) }

func (l layout) blob(digest v1.Hash) (io.ReadCloser, error) { return l.open(blobPath(digest)) }

func blobPath(digest v1.Hash) string { return path.Join("blobs", digest.Algorithm, digest.Hex) }

func (l layout) decode(what, name string, value any) error {
	file, err := l.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return decodeJSON(what, file, digestInName(name), value)
}

// digestInName returns the digest by which a file of "docker save" is named, or "".
func digestInName(name string) string {
	hex := strings.TrimPrefix(strings.TrimSuffix(path.Base(name), ".json"), "sha256:")
	if digest, err := v1.NewHash("sha256:" + hex); err == nil {
		return digest.String()
	}
	return ""
}

// image prefers the index. Today's Docker writes both, and older versions only their own list.
func (l layout) image(ref string) (*Image, error) {
	if !l.has(indexFile) && l.has(savedFile) {
		return l.savedImage(ref)
	}
	var index document
	if err := l.decode("index", indexFile, &index); err != nil {
		return nil, err
	}
	entries, err := choose(index.Manifests, ref, func(entry v1.Descriptor) (string, []string) {
		names := []string{entry.Annotations[nameAnnotation], entry.Annotations[refAnnotation]}
		if entry.Platform != nil {
			return cmp.Or(names...), names // The platforms of one image may stand side by side.
		}
		return entry.Digest.String(), append(names, entry.Digest.String())
	})
	if err != nil {
		return nil, err
	}
	return (&resolver{source: l}).first(entries)
}

// saved is an image in the list of "docker save".
type saved struct {
	Config           string
	RepoTags, Layers []string
}

func (l layout) savedImage(ref string) (*Image, error) {
	var list []saved
	if err := l.decode("list of images", savedFile, &list); err != nil {
		return nil, err
	}
	list, err := choose(list, ref, func(image saved) (string, []string) {
		return image.Config, append(slices.Clone(image.RepoTags), digestInName(image.Config))
	})
	if err != nil {
		return nil, err
	}
	var settings config
	if err := l.decode("configuration", list[0].Config, &settings); err != nil {
		return nil, err
	}
	layers := make([]Layer, len(list[0].Layers))
	for i, name := range list[0].Layers {
		layers[i].open = func() (io.ReadCloser, error) { return l.open(name) }
		if file, size, err := l(name); err == nil {
			layers[i].Size = size
			file.Close()
		}
	}
	return settings.withLayers(layers)
}

// choose returns the entries that have the name ref. With no ref, they must all be of one image.
func choose[Entry any](entries []Entry, ref string, describe func(Entry) (image string, names []string)) (chosen []Entry, err error) {
	var known []string
	images := map[string]bool{}
	for _, entry := range entries {
		image, names := describe(entry)
		known = append(known, cmp.Or(names...))
		if ref == "" || slices.ContainsFunc(names, func(name string) bool { return isNamed(name, ref) }) {
			chosen, images[image] = append(chosen, entry), true
		}
	}
	switch {
	case len(entries) == 0:
		return nil, errors.New("it lists no image")
	case len(images) == 0:
		return nil, fmt.Errorf("it has no image %.200q: give --ref one of %.500s", ref, strings.Join(known, ", "))
	case len(images) > 1:
		return nil, fmt.Errorf("it holds several images: give --ref one of %.500s", strings.Join(known, ", "))
	}
	return chosen, nil
}

// isNamed lets ref leave out a name's registry, and the tag "latest".
func isNamed(name, ref string) bool {
	return strings.HasSuffix("/"+name, "/"+ref) || strings.HasSuffix("/"+name, "/"+ref+":latest")
}
