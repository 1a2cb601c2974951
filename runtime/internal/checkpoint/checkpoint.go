// Package checkpoint saves a sandbox's files as a chain of overlay layers, and starts other sandboxes from them.
//
// A layer is a copy of what changed since the one below it, so taking one unmounts nothing. It has no redirects: a renamed
// folder is copied whole. Root mounts the chain between the image and a new upper dir. An ordinary user copies it into the
// upper dir, since only root can rename a folder of a lower layer. It knows nothing of sessions or Jobs.
package checkpoint

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/hutch/hutch/rootfs/changes"
)

// longestChain bounds the layers that a look-up passes. The next one holds all of them in one.
const longestChain = 64

// ErrQuota is the error of a layer that does not fit.
var ErrQuota = errors.New("the checkpoint is larger than its room")

// Source is a mounted overlay, whose files are on disk and do not change while it is used.
type Source struct {
	Merged, Upper *os.File
	// Lowers are top first. The first Restored of them are a checkpoint's, and the rest the image's.
	Lowers   []*os.File
	Restored int
}

// Request says how to take a checkpoint.
type Request struct {
	// Dir goes with the upper dir, and keeps a record of it between checkpoints.
	Dir string
	// Last is the layer that was last taken from this upper dir or restored into it, if the Store still holds that.
	Last string
	// Room returns how many bytes a new layer on these others may take.
	Room func(below []string) (int64, error)
}

// Take copies what has changed into a Draft, which the caller must publish or discard. If nothing has, that is nil.
func (s Store) Take(ctx context.Context, from Source, r Request) (*Draft, error) {
	var before *node
	var loading sync.WaitGroup
	loading.Go(func() { before = loadManifest(r.Dir, r.Last) })
	now, links, err := scan(ctx, from.Upper)
	if loading.Wait(); err != nil {
		return nil, err
	}
	d := &Draft{store: s, description: description{Version: formatVersion}}
	var todo plan
	if before != nil {
		var changed bool
		if todo, changed = difference(before, now); !changed {
			return nil, nil
		}
		if d.description.Below, err = s.Chain(r.Last); err != nil {
			return nil, err
		}
	}
	if count := len(d.description.Below); count == 0 || count == longestChain {
		d.description.Below = nil
		if todo, err = from.planAll(ctx, now); err != nil {
			return nil, err
		}
	}
	room, err := r.Room(d.description.Below)
	if err == nil {
		err = d.write(ctx, from.Merged, todo, links, room)
	}
	if err == nil {
		err = saveManifest(r.Dir, d.ID, now)
	}
	if err != nil {
		d.Discard()
		return nil, err
	}
	return d, nil
}

// planAll plans one layer for all that differs from the image.
func (s Source) planAll(ctx context.Context, upper *node) (plan, error) {
	all := upper
	for _, lower := range s.Lowers[:s.Restored] {
		below, _, err := scan(ctx, lower)
		if err != nil {
			return plan{}, err
		}
		all = fold(all, below)
	}
	todo, _ := difference(&node{}, all)
	image := changes.Overlay{Lowers: s.Lowers[s.Restored:]}
	err := todo.dropIdleWhiteouts("", image.InLowers)
	return todo, err
}

// AsOneLayer calls use with a folder that holds all that differs from the image. It may make that in dir.
func (s Source) AsOneLayer(ctx context.Context, dir string, use func(layer *os.File) error) error {
	if s.Restored == 0 {
		return use(s.Upper)
	}
	upper, _, err := scan(ctx, s.Upper)
	if err != nil {
		return err
	}
	todo, err := s.planAll(ctx, upper)
	if err != nil {
		return err
	}
	layer, err := makeDir(filepath.Join(dir, "layer"))
	if err != nil {
		return err
	}
	c := copier{ctx: ctx, root: layer, room: math.MaxInt64}
	if err = c.run(s.Merged, todo); err == nil {
		err = use(layer)
	}
	return errors.Join(err, layer.Close(), os.RemoveAll(layer.Name()))
}

func makeDir(path string) (*os.File, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	return os.Open(path)
}
