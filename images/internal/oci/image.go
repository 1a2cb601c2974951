// Package oci reads container images from layouts, archives and registries, and writes OCI archives. Whatever it reads
// is bounded, and checked against its digest.
package oci

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	// largestJSON is twice what registries accept for a manifest.
	largestJSON = 8 << 20
	// mostLayers is what overlayfs can stack; Docker stops at 127.
	mostLayers = 500
	// mostManifests bounds the search through indexes of indexes.
	mostManifests = 64
)

// Image is an image for this host, whose layers are yet to be read.
type Image struct {
	Config v1.Config
	// Layers are bottom first.
	Layers []Layer
	// Digest is that of the manifest or index that a registry gave.
	Digest string
}

// source holds an image's parts.
type source interface {
	manifest(v1.Hash) (io.ReadCloser, error)
	blob(v1.Hash) (io.ReadCloser, error)
}

// document is a manifest or an index, of OCI or of Docker. Media types are too often missing to go by.
type document struct {
	SchemaVersion int             `json:"schemaVersion"`
	Manifests     []v1.Descriptor `json:"manifests"`
	Config        *v1.Descriptor  `json:"config"`
	Layers        []v1.Descriptor `json:"layers"`
}

// config leaves out dates and history, which tools write in many ways.
type config struct {
	OS           string    `json:"os"`
	Architecture string    `json:"architecture"`
	Config       v1.Config `json:"config"`
	RootFS       v1.RootFS `json:"rootfs"`
}

// platformError lists the platforms that an image has in place of the host's.
type platformError struct{ found []string }

func (e *platformError) Error() string {
	slices.Sort(e.found)
	return fmt.Sprintf("the image is for %.200s, and this host is linux/%s: get the image for that platform",
		strings.Join(slices.Compact(e.found), ", "), runtime.GOARCH)
}

func checkPlatform(os, architecture string) error {
	if os != "" && os != "linux" || architecture != "" && architecture != runtime.GOARCH {
		return &platformError{[]string{os + "/" + architecture}}
	}
	return nil
}

type resolver struct {
	source
	visited int
}

// first returns the first of an index's entries that is for this host.
func (r *resolver) first(entries []v1.Descriptor) (*Image, error) {
	others := &platformError{}
	for _, entry := range entries {
		image, err := r.follow(entry)
		other, isOther := errors.AsType[*platformError](err)
		if !isOther {
			return image, err
		}
		// Signatures and attestations pose as images for an unknown platform.
		others.found = append(others.found, slices.DeleteFunc(other.found, func(p string) bool { return p == "unknown/unknown" })...)
	}
	if len(others.found) == 0 {
		return nil, errors.New("its index lists no image")
	}
	return nil, others
}

func (r *resolver) follow(entry v1.Descriptor) (*Image, error) {
	if entry.Platform != nil {
		if err := checkPlatform(entry.Platform.OS, entry.Platform.Architecture); err != nil {
			return nil, err
		}
	}
	if r.visited++; r.visited > mostManifests {
		return nil, fmt.Errorf("none of its first %d manifests is an image for this host", mostManifests)
	}
	var found document
	if err := readJSON("manifest", entry.Digest, r.manifest, &found); err != nil {
		return nil, err
	}
	return r.image(found)
}

func (r *resolver) image(found document) (*Image, error) {
	switch {
	case found.SchemaVersion == 1:
		return nil, errors.New(`it has Docker's retired manifest format: convert it with "skopeo copy"`)
	case found.Config == nil:
		return r.first(found.Manifests)
	}
	if kind := found.Config.MediaType; kind != "" && !kind.IsConfig() {
		return nil, fmt.Errorf("it is no container image, but an artifact of type %.100q", kind)
	}
	var settings config
	if err := readJSON("configuration", found.Config.Digest, r.blob, &settings); err != nil {
		return nil, err
	}
	layers := make([]Layer, len(found.Layers))
	for i, blob := range found.Layers {
		if strings.HasSuffix(string(blob.MediaType), "+encrypted") {
			return nil, errors.New(`its layers are encrypted: decrypt them with "skopeo copy"`)
		}
		if err := checkAlgorithm(blob.Digest); err != nil {
			return nil, err
		}
		layers[i] = Layer{Size: blob.Size, digest: blob.Digest.String(), open: func() (io.ReadCloser, error) { return r.blob(blob.Digest) }}
	}
	return settings.withLayers(layers)
}

func (c config) withLayers(layers []Layer) (*Image, error) {
	if err := checkPlatform(c.OS, c.Architecture); err != nil {
		return nil, err
	}
	switch {
	case len(layers) != len(c.RootFS.DiffIDs):
		return nil, fmt.Errorf("its manifest has %d layers and its configuration %d: %s", len(layers), len(c.RootFS.DiffIDs), fetchAgain)
	case len(layers) == 0:
		return nil, errors.New("it has no layer, and so no file to run")
	case len(layers) > mostLayers:
		return nil, fmt.Errorf("it has %d layers, and the most is %d: squash it first", len(layers), mostLayers)
	}
	for i, id := range c.RootFS.DiffIDs {
		if err := checkAlgorithm(id); err != nil {
			return nil, err
		}
		layers[i].TarDigest = id.String()
	}
	return &Image{Config: c.Config, Layers: layers}, nil
}

func checkAlgorithm(digest v1.Hash) error {
	if digest.Algorithm != "sha256" {
		return fmt.Errorf("the digest %.200q is missing or no SHA-256 digest", digest)
	}
	return nil
}

func readJSON(what string, digest v1.Hash, open func(v1.Hash) (io.ReadCloser, error), value any) error {
	if err := checkAlgorithm(digest); err != nil {
		return err
	}
	stream, err := open(digest)
	if err != nil {
		return err
	}
	defer stream.Close()
	return decodeJSON(what, stream, digest.String(), value)
}

// decodeJSON checks the digest unless it is "".
func decodeJSON(what string, stream io.Reader, digest string, value any) error {
	hashed := newMeter(stream)
	content, err := io.ReadAll(io.LimitReader(hashed, largestJSON+1))
	if err != nil {
		return fmt.Errorf("read its %s: %w", what, err)
	}
	if len(content) > largestJSON {
		return fmt.Errorf("its %s is larger than %d MiB, which no image needs", what, largestJSON>>20)
	}
	if err := hashed.check("its "+what, digest); err != nil {
		return err
	}
	if err := json.Unmarshal(content, value); err != nil {
		return fmt.Errorf("its %s is malformed (%.200w): %s", what, err, fetchAgain)
	}
	return nil
}
