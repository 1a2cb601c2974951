package checkpoint

import (
	"context"
	"errors"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/host"
)

// Mountable reports whether a restored sandbox has its checkpoint's layers mounted, and so needs them while it lasts.
func Mountable() bool { return !host.Rootless() }

// Roots returns the folders of a layer's chain, top first.
func (s Store) Roots(layer string) ([]string, error) {
	chain, err := s.Chain(layer)
	for i, each := range chain {
		chain[i] = filepath.Join(s.Dir(each), rootName)
	}
	return chain, err
}

// Restore makes a new overlay show a checkpoint. If layers are Mountable, its Roots must be among the lowers. The layer
// can then be the Last of a Request with this dir.
func (s Store) Restore(ctx context.Context, layer string, merged, upper *os.File, dir string) error {
	var links [][]string
	if err := load(filepath.Join(s.Dir(layer), linksName), &links); err != nil {
		return err
	}
	roots, err := s.Roots(layer)
	if Mountable() && err == nil {
		roots = roots[:1]
	}
	for _, root := range slices.Backward(roots) {
		if err == nil {
			err = apply(ctx, root, merged)
		}
	}
	for _, group := range links {
		for _, name := range group[1:] {
			if err == nil {
				err = errors.Join(ctx.Err(), pathError("link", name, relink(merged, group[0], name)))
			}
		}
	}
	if err != nil {
		return err
	}
	now, _, err := scan(ctx, upper)
	if err != nil {
		return err
	}
	return saveManifest(dir, layer, now)
}

// apply copies a layer into an overlay. Of one that is mounted, that lacks only the attributes of the root itself.
func apply(ctx context.Context, root string, merged *os.File) error {
	layer, err := os.Open(root)
	if err != nil {
		return err
	}
	defer layer.Close()
	var todo plan
	if !Mountable() {
		all, _, err := scan(ctx, layer)
		if err != nil {
			return err
		}
		todo, _ = difference(&node{}, all)
	}
	c := copier{ctx: ctx, root: merged, intoOverlay: true, room: math.MaxInt64}
	return c.run(layer, todo)
}

// relink joins two names in the upper dir. In a lower layer, a write to one would part it from the other.
func relink(merged *os.File, first, name string) error {
	dir, err := dirfd.Open(int(merged.Fd()), path.Dir(name), dirfd.DirFlags)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	var before unix.Stat_t
	if err := errors.Join(unix.Fstat(dir, &before), unix.Unlinkat(dir, path.Base(name), 0)); err != nil {
		return err
	}
	return errors.Join(link(merged, first, dir, path.Base(name)), setTimes(dir, ".", &before))
}
