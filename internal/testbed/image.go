package testbed

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
)

// Layout holds the files of an OCI layout by their paths. A test may damage them.
type Layout map[string][]byte

// Object is a part of a JSON document.
type Object = map[string]any

// NewLayout returns a layout with one image for this host, whose layers are these tars, bottom first.
func NewLayout(tars ...[]byte) Layout {
	l := Layout{}
	return l.Index(l.Image(Object{}, tars...))
}

// Digest returns the digest of content.
func Digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// BlobPath returns where a layout keeps content.
func BlobPath(content []byte) string { return "blobs/" + strings.Replace(Digest(content), ":", "/", 1) }

// Gzip compresses content.
func Gzip(content []byte) []byte {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write(content) // A buffer takes everything.
	_ = writer.Close()
	return zipped.Bytes()
}

// Blob adds bytes, or anything else as JSON, and returns the descriptor. The kind is a media type's end.
func (l Layout) Blob(kind string, value any) Object {
	content, isBytes := value.([]byte)
	if !isBytes {
		content, _ = json.Marshal(value)
	}
	l[BlobPath(content)] = content
	return Object{"mediaType": "application/vnd.oci.image." + kind, "digest": Digest(content), "size": len(content)}
}

// Image adds an image, and returns its descriptor. The fields of changes replace those of its configuration.
func (l Layout) Image(changes Object, tars ...[]byte) Object {
	layers, digests := []Object{}, []string{}
	for _, tar := range tars {
		layers, digests = append(layers, l.Blob("layer.v1.tar+gzip", Gzip(tar))), append(digests, Digest(tar))
	}
	config := Object{"os": "linux", "architecture": runtime.GOARCH, "rootfs": Object{"type": "layers", "diff_ids": digests}}
	maps.Copy(config, changes)
	return l.Blob("manifest.v1+json", Object{"schemaVersion": 2, "config": l.Blob("config.v1+json", config), "layers": layers})
}

// Index makes these descriptors the layout's images.
func (l Layout) Index(images ...Object) Layout {
	l["oci-layout"] = []byte(`{"imageLayoutVersion": "1.0.0"}`)
	l["index.json"], _ = json.Marshal(Object{"schemaVersion": 2, "manifests": images})
	return l
}

// Archive returns the layout as a tar.
func (l Layout) Archive() []byte {
	var files []any
	for _, name := range slices.Sorted(maps.Keys(l)) {
		files = append(files, File{name, l[name]})
	}
	return Tar(files...)
}
