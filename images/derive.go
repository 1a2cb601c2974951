package images

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/hutch/hutch/images/internal/layer"
)

// Settings are all of an image but its files.
type Settings struct {
	Env, Entrypoint, Cmd []string
	WorkingDir, User     string
	Labels               map[string]string
}

// Settings returns a copy.
func (i *Image) Settings() Settings {
	m := i.manifest
	return Settings{slices.Clone(m.Env), m.Entrypoint, m.Cmd, m.WorkingDir, m.User, maps.Clone(m.Labels)}
}

// AddLayer returns an image with no name: the parent, with these entries on top.
func (s *Store) AddLayer(ctx context.Context, parent *Image, entries layer.Source) (*Image, error) {
	return s.make(ctx, "", &label{}, func(d *draft) error {
		if err := d.inherit(parent); err != nil {
			return err
		}
		return d.addEntries(ctx, entries)
	})
}

// Publish gives an image's files a name and other settings. source is what lists show of its origin.
func (s *Store) Publish(ctx context.Context, name, source string, files *Image, settings Settings) (Built, error) {
	if err := CheckName(name); err != nil {
		return Built{}, err
	}
	m := manifest{files.manifest.Layers, nil, settings.Entrypoint, settings.Cmd, settings.WorkingDir, settings.User, settings.Labels}
	m.setEnv(settings.Env)
	if current, err := s.readLabel(name); err == nil && current.Digest == digestOf(m) {
		return Built{name, current.Digest, false}, nil
	}
	digest, err := digestAndClose(s.make(ctx, name, &label{Source: source}, func(d *draft) error {
		err := d.inherit(files)
		m.Layers = d.manifest.Layers
		d.manifest = m
		return err
	}))
	return Built{name, digest, true}, err
}

// Cached returns the image that was remembered for these inputs, which are plain data, unless a prune has taken it.
func (s *Store) Cached(inputs any) *Image {
	var digest string
	if readJSON(s.path(stepsDir, hexOf(digestOf(inputs))), &digest) != nil || !isDigest(digest) {
		return nil
	}
	image, _ := s.hold(digest)
	return image
}

// Remember is for Cached.
func (s *Store) Remember(inputs any, image *Image) error {
	return s.locked(func() error { return s.writeJSON(s.path(stepsDir, hexOf(digestOf(inputs))), image.Digest) })
}

// forgetSteps drops what Cached would no longer find. The caller holds the store's lock.
func (s *Store) forgetSteps() error {
	keys, err := s.listDir(stepsDir)
	for _, key := range keys {
		var digest string
		if readJSON(s.path(stepsDir, key), &digest) != nil || !exists(s.path(manifestsDir, hexOf(digest))) {
			err = errors.Join(err, os.Remove(s.path(stepsDir, key)))
		}
	}
	return err
}
