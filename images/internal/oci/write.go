package oci

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"os"
	"path"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
)

// Writer writes one image as an OCI archive, with the list that "docker load" wants.
type Writer struct {
	archive *tar.Writer
	spool   *os.File
	written map[v1.Hash]bool
	layers  []v1.Descriptor
	tars    []v1.Hash
}

// NewWriter needs a file to keep each layer in, since a tar gives a file's size and name before its content.
func NewWriter(stream io.Writer, spool *os.File) *Writer {
	return &Writer{archive: tar.NewWriter(stream), spool: spool, written: map[v1.Hash]bool{}}
}

// AddLayer stacks the tar that write writes.
func (w *Writer) AddLayer(write func(io.Writer) error) error {
	blobHash, tarHash := sha256.New(), sha256.New()
	spool := io.NewOffsetWriter(w.spool, 0)
	buffered := bufio.NewWriterSize(io.MultiWriter(spool, blobHash), bufferSize)
	zipped, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if err := write(io.MultiWriter(zipped, tarHash)); err != nil {
		return err
	}
	if err := errors.Join(zipped.Close(), buffered.Flush()); err != nil {
		return err
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	blob := v1.Descriptor{MediaType: types.OCILayer, Size: size, Digest: sum(blobHash)}
	w.layers, w.tars = append(w.layers, blob), append(w.tars, sum(tarHash))
	if w.written[blob.Digest] {
		return nil
	}
	w.written[blob.Digest] = true
	return w.addFile(blobPath(blob.Digest), size, io.NewSectionReader(w.spool, 0, size))
}

// Finish ends the archive.
func (w *Writer) Finish(name string, settings v1.Config) error {
	described, err := w.addBlob(types.OCIConfigJSON, config{"linux", runtime.GOARCH, settings, v1.RootFS{Type: "layers", DiffIDs: w.tars}})
	if err != nil {
		return err
	}
	entry, err := w.addBlob(types.OCIManifestSchema1, v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: described, Layers: w.layers})
	if err != nil {
		return err
	}
	name, _, _ = strings.Cut(strings.ToLower(name), "@")
	entry.Platform = &v1.Platform{OS: "linux", Architecture: runtime.GOARCH}
	entry.Annotations = map[string]string{refAnnotation: name}
	if !strings.Contains(path.Base(name), ":") {
		name += ":latest"
	}
	listed := saved{Config: blobPath(described.Digest), RepoTags: []string{name}}
	for _, blob := range w.layers {
		listed.Layers = append(listed.Layers, blobPath(blob.Digest))
	}
	if err := w.addJSON(indexFile, v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{entry}}); err != nil {
		return err
	}
	if err := w.addJSON(savedFile, []saved{listed}); err != nil {
		return err
	}
	if err := w.addJSON(layoutFile, map[string]string{"imageLayoutVersion": "1.0.0"}); err != nil {
		return err
	}
	return w.archive.Close()
}

func (w *Writer) addBlob(kind types.MediaType, value any) (v1.Descriptor, error) {
	content, err := json.Marshal(value)
	if err != nil {
		return v1.Descriptor{}, err
	}
	digest, size, err := v1.SHA256(bytes.NewReader(content))
	if err != nil {
		return v1.Descriptor{}, err
	}
	return v1.Descriptor{MediaType: kind, Size: size, Digest: digest}, w.addFile(blobPath(digest), size, bytes.NewReader(content))
}

func (w *Writer) addJSON(name string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.addFile(name, int64(len(content)), bytes.NewReader(content))
}

func (w *Writer) addFile(name string, size int64, content io.Reader) error {
	if err := w.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(w.archive, content)
	return err
}

func sum(hashed hash.Hash) v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(hashed.Sum(nil))}
}
