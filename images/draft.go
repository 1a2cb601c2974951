package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/images/internal/layer"
	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/internal/host"
)

const usageFile = "usage.json"

// draft is an image in the making. Nothing of it is in the store before publish.
type draft struct {
	*scratch
	store    *Store
	manifest manifest
	budget   layer.Budget
	// made holds the folder of each layer that is new.
	made map[string]string
	// neutralised holds, for each kind of thing that was left out or changed, its count and its first path.
	neutralised map[string]*tally
}

type tally struct {
	count int
	first string
}

// make has fill put an image together, and publishes it under a name, or under none if that is "".
func (s *Store) make(ctx context.Context, name string, about *label, fill func(*draft) error) (image *Image, err error) {
	d := &draft{store: s, made: map[string]string{}, neutralised: map[string]*tally{}}
	if d.budget, err = newBudget(); err != nil {
		return nil, err
	}
	if d.scratch, err = s.newScratch(); err != nil {
		return nil, s.explain(err)
	}
	// What cannot be removed now, the next command sweeps or reports.
	defer func() { _ = d.remove() }()
	if err = fill(d); err == nil && len(d.manifest.Layers) > mostStacked {
		err = d.flatten(ctx)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err == nil {
		image, err = d.publish(name, *about)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	for _, what := range slices.Sorted(maps.Keys(d.neutralised)) {
		seen := d.neutralised[what]
		s.Report(Progress{Warning: fmt.Sprintf("%s: %d, starting with %.200q", what, seen.count, "/"+seen.first)})
	}
	return image, nil
}

func (s *Store) usageOf(id string) (usage layer.Usage, err error) {
	err = readJSON(s.path(layersDir, hexOf(id), usageFile), &usage)
	return usage, err
}

// roots returns the folders of the layers so far, top first.
func (d *draft) roots() []string {
	roots := d.store.roots(d.manifest)
	for i, id := range d.manifest.Layers {
		if dir, isNew := d.made[id]; isNew {
			roots[len(roots)-1-i] = filepath.Join(dir, "root")
		}
	}
	return roots
}

// inherit stacks an image, which the caller holds, on what is there.
func (d *draft) inherit(parent *Image) error {
	layers, env := d.manifest.Layers, d.manifest.Env
	d.manifest = parent.manifest
	d.manifest.Layers, d.manifest.Env = layers, env
	d.manifest.setEnv(parent.manifest.Env)
	for _, id := range parent.manifest.Layers {
		if slices.Contains(d.manifest.Layers, id) {
			continue
		}
		if found, err := d.reuse(id); err != nil {
			return err
		} else if !found {
			return fmt.Errorf("a layer of image %q is gone from the store: install the image again", parent.Name)
		}
	}
	return nil
}

// reuse stacks a layer if the store has it, and keeps Prune from it.
func (d *draft) reuse(id string) (found bool, err error) {
	err = d.store.locked(func() error {
		if found = exists(d.store.layerRoot(id)); !found {
			return nil
		}
		claims, err := os.OpenFile(filepath.Join(d.dir, claimsFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(claims, id)
		return errors.Join(err, claims.Close())
	})
	if err != nil || !found {
		return false, err
	}
	usage, err := d.store.usageOf(id)
	if err != nil {
		return false, err
	}
	d.manifest.Layers = append(d.manifest.Layers, id)
	return true, d.budget.Spend(usage)
}

// add stacks the layer that write makes. write returns its usage, and the digest of its tar.
func (d *draft) add(write func(layer.Target) (layer.Usage, string, error)) error {
	dir, err := os.MkdirTemp(d.dir, "layer-")
	if err != nil {
		return err
	}
	usage, tarDigest, err := write(layer.Target{Dir: filepath.Join(dir, "root"), Lowers: d.roots(), Budget: &d.budget, Neutralised: d.note})
	if err != nil {
		return err
	}
	id := d.manifest.nextID(tarDigest)
	d.manifest.Layers, d.made[id] = append(d.manifest.Layers, id), dir
	content, err := json.Marshal(usage)
	return errors.Join(err, os.WriteFile(filepath.Join(dir, usageFile), content, 0o600))
}

func (d *draft) note(what, path string) {
	if d.neutralised[what] == nil {
		d.neutralised[what] = &tally{first: path}
	}
	d.neutralised[what].count++
}

// addEntries stacks a layer that never was a tar. Its digest is that of the tar that Export will write.
func (d *draft) addEntries(ctx context.Context, source layer.Source) error {
	return d.add(func(target layer.Target) (layer.Usage, string, error) {
		usage, err := layer.Unpack(ctx, source, target)
		if err != nil {
			return usage, "", err
		}
		digest, err := layer.Digest(folder(ctx, target.Dir))
		return usage, digest, err
	})
}

// folder reads a folder whose owners are shifted as a layer's are.
func folder(ctx context.Context, path string) layer.Source {
	return func(visit layer.Visitor) error {
		root, err := os.Open(path)
		if err != nil {
			return err
		}
		defer root.Close()
		return layer.Folder(ctx, root, host.LayerIDBase())(visit)
	}
}

func (d *draft) flatten(ctx context.Context) (err error) {
	if d.budget, err = newBudget(); err != nil {
		return err
	}
	err = d.add(func(target layer.Target) (layer.Usage, string, error) {
		usage, err := layer.Flatten(ctx, target)
		return usage, "flattened", err
	})
	d.manifest.Layers = d.manifest.Layers[len(d.manifest.Layers)-1:]
	return err
}

// publish moves layers, then the manifest, then the name into the store. So whatever can be reached is whole.
func (d *draft) publish(name string, about label) (image *Image, err error) {
	s := d.store
	if len(d.made) > 0 {
		// Without this, a power cut could leave a published layer with empty files.
		if err := unix.Syncfs(int(d.lock.Fd())); err != nil {
			return nil, fmt.Errorf("write the image to disk: %w", err)
		}
	}
	about.Digest, about.Created = digestOf(d.manifest), time.Now().UTC().Truncate(time.Second)
	err = s.locked(func() error {
		for _, id := range d.manifest.Layers {
			if dir, isNew := d.made[id]; isNew && !exists(s.layerRoot(id)) {
				if err := os.Rename(dir, s.path(layersDir, hexOf(id))); err != nil {
					return err
				}
			}
		}
		if err := durable.Sync(s.path(layersDir)); err != nil {
			return err
		}
		// An existing manifest must stay the same file: its users' locks are on it.
		if path := s.path(manifestsDir, hexOf(about.Digest)); !exists(path) {
			err = s.writeJSON(path, d.manifest)
		} else {
			err = durable.Sync(s.path(manifestsDir)) // Its writer may have been killed before that.
		}
		if err != nil {
			return err
		}
		if image, err = s.hold(about.Digest); err != nil || name == "" {
			return err
		}
		image.Name = name
		return s.writeJSON(s.path(namesDir, fileOf(name)), about)
	})
	if err != nil && image != nil {
		return nil, errors.Join(err, image.Close())
	}
	return image, err
}

// digestAndClose is for callers of make that do not use the image.
func digestAndClose(image *Image, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return image.Digest, image.Close()
}
